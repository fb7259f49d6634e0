from pathlib import Path

import click

from controlplane.commands._shared import user_name


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(path: Path) -> None:
    """Fill an empty database from a backup.

    \b
    Example:
      CLOUD_ORCHESTRATOR_HOME=restored cloud-orchestrator restore records.backup
    """
    from controlplane.config.startup import open_database

    open_database()
    from controlplane.records.backups import restore

    restore(path, user_name())
    click.echo("Restored. Writes to clusters are paused until you run `cloud-orchestrator resume`.")
