from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from controlplane.contracts.comparison import Comparison
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.options.replay import Options
from controlplane.contracts.replay import POLICIES, ReplaySettings

if TYPE_CHECKING:
    from evaluation.replay.compare import Replay


@click.command()
@click.argument("path", metavar="TRACE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options_of(ReplaySettings)
@options_of(TraceHints)
@click.option(
    "--timeline", type=click.Path(dir_okay=False, path_type=Path), help="Write every tick to this CSV file."
)
@click.option("--no-save", is_flag=True, help="Keep no record of the run.")
@json_option
def command(path: Path, timeline: Path | None, no_save: bool, as_json: bool, **values: Any) -> None:
    """Replay recorded traffic against the HPA.

    \b
    Example:
      cloud-orchestrator replay requests.csv --pod-rps 50 --startup 90s --slo 99.9
    """
    settings, hints = build(ReplaySettings, values), build(TraceHints, values)
    if timeline and not timeline.parent.is_dir():
        raise InputError(f"cannot write {timeline}: there is no folder {timeline.parent}")
    if timeline and timeline.exists() and timeline.samefile(path):
        raise InputError("the timeline would overwrite the trace")

    from controlplane.adapters.traces import read_trace
    from evaluation.replay.compare import Replay
    from evaluation.replay.printing import print_comparison, write_timeline

    with progress_bar() as show:
        trace = read_trace(path, hints, progress=lambda share: show(share, "Reading"))
    replay = Replay(trace, settings, _stored_rules(settings))  # bad input ends here, before anything is saved
    run_id, comparison = _unsaved(replay) if no_save else _saved(replay)
    if timeline:
        write_timeline(timeline, replay)
    if as_json:
        print_json({"run": run_id, **msgspec.to_builtins(comparison)})
        return
    print_comparison(comparison)
    if run_id:
        click.echo(
            f"Saved as run {run_id}. To see it, run `cloud-orchestrator serve` and open /comparison/?run={run_id}"
        )


def _stored_rules(settings: ReplaySettings) -> Any:
    if set(settings.policies) <= set(POLICIES):
        return {}
    from controlplane.config.startup import open_database

    open_database()
    from evaluation.replay.stored import stored_rules

    return stored_rules(settings.policies)


def _unsaved(replay: "Replay") -> tuple[None, Comparison]:
    with progress_bar() as show:
        comparison = replay.run(show)
    return None, comparison


def _saved(replay: "Replay") -> tuple[int, Comparison]:
    from controlplane.config.startup import open_database

    open_database()
    from controlplane.records.artifacts import save_trace
    from controlplane.records.series import read_series
    from evaluation.replay.outcomes import timeline_from

    options = Options(trace=save_trace(replay.trace).pk, **msgspec.structs.asdict(replay.settings))
    run = run_in_foreground(options)
    comparison = msgspec.convert(run.result, Comparison)
    for one in comparison.outcomes:
        replay.timelines[one.policy] = timeline_from(read_series(run, one.policy, replay.trace.name))
    return run.pk, comparison
