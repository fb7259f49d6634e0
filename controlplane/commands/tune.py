from pathlib import Path
from typing import Any

import click
import msgspec

from controlplane.commands._shared import (
    build,
    json_option,
    options_of,
    print_json,
    progress_bar,
    run_in_foreground,
)
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.options.tune import Options
from controlplane.contracts.search import Study


@click.command()
@click.argument("path", metavar="TRACE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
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

    from controlplane.adapters.traces import read_trace
    from controlplane.config.startup import open_database
    from evaluation.search.objective import split

    with progress_bar() as show:
        trace = read_trace(path, build(TraceHints, values), progress=lambda share: show(share, "Reading"))
    split(trace, options)  # bad input ends here, before anything is saved
    open_database()
    from controlplane.records.artifacts import save_trace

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
        f"or on this trace with --warmup {study.test[0] - trace.start:.0f}s."
    )


def _print(study: Study) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    winner = study.trials[study.winner or 0]
    table = Table("Period", "Settings", "Score", "Served", "Idle pods", "Changes a day", box=box.SIMPLE_HEAD)
    for period, settings, score in (
        ("validation", "default", study.trials[0].score),
        ("validation", f"trial {winner.number}", winner.score),
        ("test", "default", study.default_test),
        ("test", f"trial {winner.number}", study.winner_test),
    ):
        if score:
            figures = (
                f"{score.value:.3f} {score.served_share:.3%} {score.idle_pods:.2f} {score.changes_a_day:.0f}"
            )
            table.add_row(period, settings, *figures.split())
    resumed = f", {study.reused} of them finished earlier" if study.reused else ""
    click.echo(f"{len(study.trials)} trials{resumed}. All figures are modelled. Lower scores are better.")
    click.echo(f"Score: {study.objective}")
    Console().print(table)
    click.echo("Winner: " + ", ".join(f"{name} {value:.3g}" for name, value in winner.settings.items()))
    click.echo(study.verdict)
    if study.earlier_winners:
        click.echo(f"This test period has judged {study.earlier_winners} other winners, so trust it less.")
