import click

from controlplane.commands._options import json_option
from controlplane.commands._shared import print_json, user_name
from controlplane.contracts.errors import InputError
lazy from controlplane.config.startup import open_database
lazy from controlplane.contracts.journal import UNRESOLVED
lazy from controlplane.models import JournalEntry
lazy from controlplane.records.journal import resolve

FIELDS = (
    "operation_id",
    "run",
    "scope",
    "resource",
    "summary",
    "state",
    "created_at",
    "resolved_by",
    "steps",
)


@click.command()
@click.option("--all", "everything", is_flag=True, help="Settled writes too.")
@click.option("--run", "run_id", type=click.IntRange(1, 2**62), help="This run's writes, simulated ones too.")
@click.option(
    "--limit", type=click.IntRange(1, 100_000), default=100, show_default=True, help="The newest so many."
)
@click.option(
    "--resolve", "operation", metavar="ID", help="Unblock this write's resource, once you have checked it."
)
@click.option("--note", default="", help="What you found. Needed to resolve.")
@click.option("--by", default=user_name, help="Who resolves it. Default: your user name.")
@json_option
def command(
    everything: bool, run_id: int | None, limit: int, operation: str | None, note: str, by: str, as_json: bool
) -> None:
    """List writes whose outcome is open, or resolve one.

    \b
    Example:
      cloud-orchestrator journal
      cloud-orchestrator journal --resolve 3f2a9c1e --note "kubectl shows 14 replicas"
    """
    open_database()
    entries = JournalEntry.objects.filter(**{"run": run_id} if run_id else {"live": True}).order_by("-id")
    if operation:
        entries = entries.filter(operation_id__startswith=operation)
        if (matches := entries.count()) != 1:
            raise InputError(f"{matches or 'no'} writes have an id that starts with {operation!r}")
        resolve(entries.get(), by, note)
    elif not everything:
        entries = entries.filter(state__in=UNRESOLVED)
    rows = list(entries.values(*FIELDS)[:limit])
    if as_json:
        print_json(rows)
        return
    for row in rows:
        click.echo("{operation_id}  {created_at:%Y-%m-%d %H:%M:%S}Z  {state:<11}  {summary}".format(**row))
        if detail := row["steps"][-1]["detail"]:
            click.echo(f"    {detail}")
    if not rows:
        click.echo("The journal is empty." if everything else "No write is unresolved.")
    elif (total := entries.count()) > limit:
        click.echo(f"These are the newest {limit} of {total}.")
