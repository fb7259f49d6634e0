from pathlib import Path
from typing import Any

import click
import msgspec

from controlplane.commands._evidence import request_options, target_from
from controlplane.commands._options import FILE, NEW_FILE, build, json_option, options_of
from controlplane.commands._shared import print_json, progress_bar, trace_from
from controlplane.contracts.durations import format_duration
from controlplane.contracts.experiments import Playback
from controlplane.contracts.hints import TraceHints
lazy from controlplane.adapters.load import Schedule
lazy from evaluation.experiments.playing import LedgerFile, play, rates_to_play, timeout_of


@click.command()
@click.argument("trace", type=FILE)
@click.argument("url")
@click.option(
    "--ledger",
    type=NEW_FILE,
    default="ledger.csv",
    show_default=True,
    help="The new file in which every offered request is recorded.",
)
@options_of(Playback)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=1, help="One seed gives one schedule.")
@click.option("--tenant", default="default", help="Whose requests the ledger calls these.")
@request_options
@options_of(TraceHints)
@json_option
def command(trace: Path, url: str, ledger: Path, seed: int, tenant: str, as_json: bool, **values: Any) -> int:
    """Play a trace against a URL, and write a ledger.

    Each request leaves at its time, however slowly the ones before are answered. Aim it only at a
    service that is yours to load. It exits with 1 if the ledger is not complete.

    \b
    Example:
      cloud-orchestrator load requests.csv http://127.0.0.1:8080/ --duration 2h --speed 60 --peak 50
    """
    playback, target = build(Playback, values), target_from(url, values)
    timeout = timeout_of(playback)
    rates, step = rates_to_play(trace_from(trace, values), playback)
    file = LedgerFile(ledger, Schedule(rates, step, seed, playback.even), tenant)
    length = format_duration(len(rates) * step)
    click.echo(
        f"Offering {file.planned:,} requests over {length}, up to {max(rates):.4g} a second.", err=True
    )
    with progress_bar() as show:
        seal = play(file, target, timeout, lambda share: show(share, "Playing"))
    if as_json:
        print_json({"ledger": str(ledger), **msgspec.to_builtins(seal), "doubts": seal.doubts})
    else:
        click.echo(
            "\n".join((*seal.doubts, f"{seal.offered:,} requests are in {ledger}. `evaluate` reads it."))
        )
    return int(bool(seal.doubts))
