from pathlib import Path
from typing import Any

import click

from controlplane.commands._evidence import with_scenario
from controlplane.commands._options import FOLDER, build, json_option, options_of
from controlplane.commands._shared import print_json, run_in_foreground, user_name
from controlplane.contracts.options.ranker import Options
lazy from controlplane.adapters.terminal import print_table
lazy from controlplane.config.startup import open_database
lazy from controlplane.models import Artifact
lazy from evaluation.experiments import audit
lazy from evaluation.ranking.promotion import RANKER, roll_back


@click.group()
def command() -> None:
    """Train, promote and roll back the optional learned ranker.

    \b
    Example:
      cloud-orchestrator ranker train first
      cloud-orchestrator experiment run try-first --scenario full-nodes --ranker first
      cloud-orchestrator ranker promote first --experiment try-first
    """


@command.command()
@click.argument("ranker", metavar="NAME")
@options_of(Options, without=("ranker", "yaml"))
@json_option
def train(as_json: bool, **values: Any) -> None:
    """Fit a ranker to simulated outcomes. It is stored, and not yet used.

    \b
    Example:
      cloud-orchestrator ranker train first --scenario full-nodes
    """
    options = build(Options, with_scenario(values))
    result: Any = run_in_foreground(options, f"Ranker {options.ranker}").result
    if as_json:
        print_json(result)
        return
    for feature, weight in result["weights"].items():
        click.echo(f"  {feature:<18} {weight:+.2f}")
    click.echo(f"Stored ranker {options.ranker}. Test it with `experiment run --ranker`.")


@command.command()
@click.argument("name")
@click.option("--experiment", required=True, help="An accepted experiment that tested it.")
@click.option("--folder", type=FOLDER, default=".", help="Of a measured experiment's ledgers.")
def promote(name: str, experiment: str, folder: Path) -> None:
    """Put a ranker in force for `simulate` and `control`.

    \b
    Example:
      cloud-orchestrator ranker promote first --experiment try-first
    """
    open_database()
    click.echo(audit.promote(name, experiment, user_name(), folder).summary)


@command.command()
def rollback() -> None:
    """Undo the latest promotion. The journal stays as it is.

    \b
    Example:
      cloud-orchestrator ranker rollback
    """
    open_database()
    click.echo(roll_back(user_name()).summary)


@command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the stored rankers. The JSON has their provenance.

    \b
    Example:
      cloud-orchestrator ranker list
    """
    open_database()
    rows = list(Artifact.objects.filter(kind=RANKER).values("name", "active", "digest", "provenance"))
    if as_json:
        print_json(rows)
        return
    cells = [(row["name"], "promoted" if row["active"] else "stored", row["digest"][:12]) for row in rows]
    print_table(("Ranker", "State", "Digest"), cells)
