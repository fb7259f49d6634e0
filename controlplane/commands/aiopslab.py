from pathlib import Path
from typing import Any

import click
lazy import msgspec

from controlplane.commands._options import build, json_option, options_of
from controlplane.commands._shared import print_json, progress_bar
from controlplane.contracts.hints import TraceHints
lazy from controlplane.config.startup import open_database
lazy from controlplane.models import EvaluationRecord
lazy from evaluation.environments.aiopslab.contest import contest
lazy from evaluation.environments.aiopslab.evidence import read_evidence

READING_HINTS = {"decimal", "encoding", "timezone", "day_first", "month_first"}


@click.group()
def command() -> None:
    """Import AIOpsLab's files, or try our agent on a stand-in.

    \b
    Example:
      cloud-orchestrator aiopslab import metrics_output trace_output
      cloud-orchestrator aiopslab play
    """


@command.command("import")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@options_of(TraceHints, without=set(TraceHints.__struct_fields__) - READING_HINTS)
@json_option
def import_(paths: tuple[Path, ...], as_json: bool, **hints: Any) -> None:
    """Keep metric, trace and result files, or folders of them, as evidence.

    \b
    Example:
      cloud-orchestrator aiopslab import metrics_output/metric_20260105_120000 result.json
    """
    found = [one._asdict() for one in read_evidence(paths, build(TraceHints, hints))]
    origin = ", ".join(path.name for path in paths)[:300]
    saved = [{"record": _save(**one, basis="imported", origin=origin), **one} for one in found]
    if as_json:
        print_json(saved)
        return
    for one in saved:
        click.echo(f"Record {one['record']}: {one['summary']}")


@command.command()
@click.option(
    "--seeds", type=click.IntRange(1, 1000), default=10, show_default=True, help="Problems of each kind."
)
@click.option(
    "--first-seed", type=click.IntRange(0), default=0, show_default=True, help="Where the seeds begin."
)
@json_option
def play(seeds: int, first_seed: int, as_json: bool) -> None:
    """Play our agent against the best constant answer, on simulated problems with a hidden fault.

    \b
    Example:
      cloud-orchestrator aiopslab play --seeds 20
    """
    with progress_bar() as show:
        scores = contest(range(first_seed, first_seed + seeds), show)
    lines = [
        f"{task.capitalize()}: {score.agent:.0%} of {score.problems} solved; "
        f"the best constant answer, {score.constant:.0%}."
        for task, score in scores.items()
    ]
    lines.append("These are modelled problems, and not an AIOpsLab score.")
    body = msgspec.to_builtins(scores)
    record = _save(name="Our agent on the stand-in", basis="modelled", summary=" ".join(lines), body=body)
    if as_json:
        print_json({"record": record, **body})
    else:
        click.echo("\n".join(lines))


def _save(name: str, **fields: Any) -> int:
    open_database()
    return EvaluationRecord.objects.create(kind="aiopslab", name=name[:300], **fields).pk
