import click

from controlplane.commands._shared import user_name
lazy from controlplane.config.startup import open_database
lazy from controlplane.records.pauses import resume_writes


@click.command()
def command() -> None:
    """Allow writes again after a pause.

    \b
    Example:
      cloud-orchestrator resume
    """
    open_database()
    click.echo("Writes are allowed again." if resume_writes(user_name()) else "Writes were not paused.")
