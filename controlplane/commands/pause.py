import click

from controlplane.commands._shared import user_name
lazy from controlplane.config.startup import open_database
lazy from controlplane.records.pauses import pause_writes


@click.command()
@click.option("--reason", default="", help="Shown wherever the pause is.")
def command(reason: str) -> None:
    """Stop all writes to clusters, from the next cycle.

    Controllers go on observing and recording, and adopted HPAs go on scaling.

    \b
    Example:
      cloud-orchestrator pause --reason "cluster upgrade"
    """
    open_database()
    click.echo(str(pause_writes(user_name(), reason)))
