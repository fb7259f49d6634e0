import click

from controlplane.commands._shared import open_records, user_name


@click.command()
def command() -> None:
    """Allow writes again after a pause.

    \b
    Example:
      cloud-orchestrator resume
    """

    open_records()
    from controlplane.records.pauses import resume_writes

    click.echo("Writes are allowed again." if resume_writes(user_name()) else "Writes were not paused.")
