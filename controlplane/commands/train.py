from pathlib import Path
from typing import Any

import click
import msgspec
lazy from django.utils import timezone

from controlplane.commands._options import FILE, build, json_option, options_of
from controlplane.commands._shared import print_json, run_in_foreground, trace_from
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.options.train import Options
from controlplane.contracts.training import TrainingResult
lazy from controlplane.config.startup import open_database
lazy from controlplane.models import Artifact
lazy from controlplane.records.artifacts import save_trace


@click.command()
@click.argument("path", metavar="[TRACE]", type=FILE, required=False)
@click.option("--test-on", type=FILE, help="Another trace to test on. Default: the last quarter, held out.")
@options_of(Options, without=("trace", "test_trace"))
@options_of(TraceHints)
@json_option
def command(path: Path | None, test_on: Path | None, as_json: bool, **values: Any) -> None:
    """Train a DQN or PPO agent on a trace, or on a synthetic load.

    The agent is stored as a policy for replay. Ctrl-C saves a checkpoint. It needs the extra "rl".

    \b
    Example:
      cloud-orchestrator train june.csv --algorithm dqn --steps 50000
      cloud-orchestrator replay july.csv --policy dqn --policy coordinated --policy hpa
    """
    options = build(Options, values)

    traces = {
        field: trace_from(one, values) for field, one in (("trace", path), ("test_trace", test_on)) if one
    }
    open_database()

    options = msgspec.structs.replace(options, **{field: save_trace(one).pk for field, one in traces.items()})
    began = timezone.now()
    try:
        run = run_in_foreground(options)
    except KeyboardInterrupt:
        if saved := Artifact.objects.filter(
            name__startswith=f"{options.policy}@", created_at__gte=began
        ).first():
            click.echo(
                f"Stopped, and saved as {saved.name}. To go on, add --start-from {saved.name}", err=True
            )
        raise
    result = msgspec.convert(run.result, TrainingResult)
    if as_json:
        print_json({"run": run.pk, **msgspec.to_builtins(result)})
        return
    click.echo(
        f"Trained {result.policy} for {result.steps:,} steps. Mean reward a step on {result.tested_on}:"
    )
    for player, reward in result.rewards.items():
        click.echo(f"  {player:<11}{reward:9.2f}")
    click.echo(
        f"Saved as run {run.pk}. To judge it by service outcomes, replay with --policy {result.policy}"
    )
