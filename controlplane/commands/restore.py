from pathlib import Path

import click

from controlplane.commands._options import FILE
from controlplane.commands._shared import user_name
lazy from controlplane.config.startup import open_database
lazy from controlplane.records.backups import restore


@click.command()
@click.argument("path", metavar="FILE", type=FILE)
def command(path: Path) -> None:
    """Fill an empty database from a backup.

    \b
    Example:
      CLOUD_ORCHESTRATOR_HOME=restored cloud-orchestrator restore records.backup
    """
    open_database()
    restore(path, user_name())
    click.echo("Restored. Writes to clusters are paused until you run `cloud-orchestrator resume`.")
