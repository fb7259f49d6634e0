import click

from controlplane.commands._shared import user_name


@click.command()
def command() -> None:
    """Allow writes again after a pause.

    \b
    Example:
      cloud-orchestrator resume
    """
    from controlplane.config.startup import open_database

    open_database()
    from controlplane.records.pauses import resume_writes

    click.echo("Writes are allowed again." if resume_writes(user_name()) else "Writes were not paused.")
