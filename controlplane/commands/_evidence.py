"""What `load`, `evaluate`, `experiment` and `ranker` have in common."""

import math
from collections.abc import Mapping
from typing import Any

import click

from controlplane.commands._options import FILE, Callback
from controlplane.contracts.durations import parse_duration
from controlplane.contracts.errors import InputError
lazy from controlplane.adapters.load import Target
lazy from controlplane.simulation.scenario_file import dump_scenario, load_scenario
lazy from evaluation.experiments.playing import target_of

METHODS = click.Choice(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], case_sensitive=False)


def _finite(context: click.Context, parameter: click.Parameter, price: float | None) -> float | None:
    if price is not None and not math.isfinite(price):
        raise click.BadParameter("it must be a number")
    return price


price_option = click.option(
    "--cpu-price",
    type=click.FloatRange(0, 1e9),
    callback=_finite,
    help="Of an allocated core-hour, for accounting records that have no cost.",
)


def request_options(function: Callback) -> Callback:
    for option in (
        click.option("--body", type=FILE, help="A file to send with each request."),
        click.option(
            "--header", "headers", multiple=True, help="Such as 'Accept: text/html'. Never recorded."
        ),
        click.option("--method", type=METHODS, default="GET", show_default=True),
    ):
        function = option(function)
    return function


def target_from(url: str, values: Mapping[str, Any]) -> Target:
    body = values["body"]
    return target_of(url, values["method"], values["headers"], body.read_bytes() if body else None)


def latency_objective(text: str) -> float:
    if not (seconds := parse_duration(text, "--latency-slo")):
        raise InputError("--latency-slo must be more than 0")
    return seconds


def with_scenario(values: Mapping[str, Any]) -> dict[str, Any]:
    """A scenario goes into a run's options as text, because a worker may not have the file."""
    if not values["scenario"]:
        return dict(values)
    scenario = load_scenario(values["scenario"])
    return {**values, "scenario": scenario.name, "yaml": dump_scenario(scenario)}
