import time

import click

from controlplane.commands._options import json_option
from controlplane.commands._shared import print_json
from controlplane.contracts.durations import DAY, parse_duration
from controlplane.contracts.errors import InputError
lazy from controlplane.config.startup import open_database
lazy from controlplane.records.retention import expired, prune
lazy from controlplane.records.times import moment


@click.command()
@click.option("--older-than", required=True, metavar="DURATION", help="Such as 90d. At least 1d.")
@click.option("--yes", is_flag=True, help="Delete them. Without this, only count them.")
@json_option
def command(older_than: str, yes: bool, as_json: bool) -> None:
    """Delete old runs, and the old part of live ones.

    Unresolved writes, the evidence behind evaluations, and stored traces, models and policies all stay.

    \b
    Example:
      cloud-orchestrator prune --older-than 90d --yes
    """
    age = parse_duration(older_than, "--older-than")
    if age < DAY:
        raise InputError(
            "--older-than must be at least 1d, because cooldowns and bounds rest on recent records"
        )

    open_database()
    before = moment(max(0.0, time.time() - age))
    counts = prune(before) if yes else {name: rows.count() for name, rows in expired(before).items()}
    if as_json:
        print_json({"deleted": yes, "counts": counts})
    elif listed := ", ".join(f"{count:,} {name}" for name, count in counts.items() if count):
        click.echo(f"Deleted {listed}." if yes else f"With --yes, this would delete {listed}.")
    else:
        click.echo("Nothing is that old.")
