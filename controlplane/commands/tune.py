from pathlib import Path
from typing import Any

import click
import msgspec

from controlplane.commands._options import FILE, build, json_option, options_of
from controlplane.commands._shared import (
    print_json,
    run_in_foreground,
    trace_from,
)
from controlplane.contracts.durations import typed_duration
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.options.tune import Options
from controlplane.contracts.search import Score, Study
from controlplane.contracts.texts import percent
lazy from controlplane.adapters.terminal import print_table
lazy from controlplane.config.startup import open_database
lazy from controlplane.records.artifacts import save_trace
lazy from evaluation.search.objective import split


@click.command()
@click.argument("path", metavar="TRACE", type=FILE)
@options_of(Options, without=("trace", "policy", "hpa_target", "pod_hour_price"))
@options_of(TraceHints)
@json_option
def command(path: Path, as_json: bool, **values: Any) -> None:
    """Search the sizing rule's settings on recorded traffic.

    The time after the warm-up is split in two. Trials are scored on the first half, and only the winner and
    the defaults on the second. Running workers share the trials. To resume a stopped search, give the same
    command again.

    \b
    Example:
      cloud-orchestrator tune requests.csv --pod-rps 50 --save-as checkout
      cloud-orchestrator replay next-month.csv --pod-rps 50 --policy checkout --policy hpa-tuned
    """
    options = build(Options, values | {"trace": 0})

    trace = trace_from(path, values)
    split(trace, options)  # bad input ends here, before anything is saved
    open_database()
    run = run_in_foreground(
        msgspec.structs.replace(options, trace=save_trace(trace).pk), f"Tuning on {trace.name}"
    )
    study = msgspec.convert(run.result, Study)
    if as_json:
        print_json({"run": run.pk, **msgspec.to_builtins(study)})
        return
    _print(study)
    click.echo(
        f"Stored as the policy {study.policy!r}, by run {run.pk}. Replay it with --policy on later traffic, "
        f"or on this trace with --warmup {typed_duration(round(study.test[0] - trace.start))}."
    )


def _print(study: Study) -> None:
    winner = study.trials[study.winner or 0]
    scores = (
        ("validation", "default", study.trials[0].score),
        ("validation", f"trial {winner.number}", winner.score),
        ("test", "default", study.default_test),
        ("test", f"trial {winner.number}", study.winner_test),
    )
    rows = [(period, settings, *_figures(score)) for period, settings, score in scores if score]
    resumed = f", {study.reused} of them finished earlier" if study.reused else ""
    click.echo(f"{len(study.trials)} trials{resumed}. All figures are modelled. Lower scores are better.")
    click.echo(f"Score: {study.objective}")
    print_table(("Period", "Settings", "Score", "Served", "Idle pods", "Changes a day"), rows, names=2)
    click.echo("Winner: " + ", ".join(f"{name} {value:.3g}" for name, value in winner.settings.items()))
    click.echo(study.verdict)
    if study.earlier_winners:
        click.echo(f"This test period has judged {study.earlier_winners} other winners, so trust it less.")


def _figures(score: Score) -> tuple[str, ...]:
    served = percent(score.served_share)
    return f"{score.value:.3f}", served, f"{score.idle_pods:.2f}", f"{score.changes_a_day:.0f}"
