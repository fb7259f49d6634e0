"""A replay's result for the terminal, and its timeline as a file."""

from pathlib import Path

import numpy as np
import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table

from controlplane.contracts.comparison import Comparison
from controlplane.contracts.durations import format_duration
from controlplane.contracts.errors import InputError
from controlplane.simulation.replay import TICK
from evaluation.replay.compare import Replay
from evaluation.replay.outcomes import served_rates
from evaluation.replay.verdict import percent

_COLOURS = {"win": "bold green", "loss": "bold red"}


def print_comparison(comparison: Comparison) -> None:
    console, setup = Console(markup=False, highlight=False, emoji=False), comparison.setup
    console.print(f"{setup.trace}{' (synthetic)' if setup.synthetic else ''}", style="bold")
    for note in (*comparison.understood, *comparison.assumptions):
        console.print(f"  {note}", soft_wrap=True)
    console.print(
        f"  Scored: {format_duration(setup.end - setup.start)}, {setup.requests:,.0f} requests. "
        f"A pod starts in {format_duration(setup.startup)} and costs {setup.pod_hour_price:g} an hour. "
        "All figures are modelled.",
        soft_wrap=True,
    )
    table = Table("Policy", box=box.SIMPLE_HEAD, collapse_padding=True)
    for heading in ("Served", "Objective", "Pod-hours", "Idle pod-hours", "Cost", "Changes"):
        table.add_column(heading, justify="right", overflow="fold")
    for one in comparison.outcomes:
        figures = (
            f"{one.pod_hours:,.1f}",
            f"{one.idle_pod_hours:,.1f}",
            f"{one.cost:,.2f}",
            f"{one.changes:,}",
        )
        table.add_row(one.policy, percent(one.served_share), "met" if one.slo_met else "missed", *figures)
    console.print(table)
    for one in comparison.outcomes:
        console.print(f"  {one.policy}: {one.description}.", soft_wrap=True, style="dim")
    console.print(f"\n{comparison.verdict}", soft_wrap=True, style=_COLOURS.get(comparison.standing, "bold"))


def write_timeline(path: Path, replay: Replay) -> None:
    """One row for each tick and policy, in time order. A gap has empty `offered` and `served`."""
    stamps = pl.from_epoch(pl.Series(np.rint(replay.stage.times * 1000).astype(np.int64)), "ms")
    frames = [
        pl.DataFrame(
            {
                "timestamp": stamps,
                "policy": f"'{policy}" if policy[0] in "=+-@" else policy,  # a spreadsheet must not run it
                "offered": replay.stage.rates * TICK,
                "served": served_rates(replay.stage, timeline) * TICK,
                "desired": timeline.desired,
                "ready": timeline.ready,
            }
        )
        for policy, timeline in replay.timelines.items()
    ]
    rows = pl.concat(frames).sort("timestamp", maintain_order=True).fill_nan(None)
    try:
        with path.open("wb") as file:
            rows.write_csv(file, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
