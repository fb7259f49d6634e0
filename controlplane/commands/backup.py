from pathlib import Path

import click

from controlplane.commands._options import NEW_FILE
lazy from controlplane.config.startup import open_database
lazy from controlplane.records.backups import back_up


@click.command()
@click.argument("path", metavar="FILE", type=NEW_FILE)
def command(path: Path) -> None:
    """Copy the whole database to a file, while it is in use.

    \b
    Example:
      cloud-orchestrator backup records.backup
    """
    open_database()
    back_up(path)
    click.echo(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB). It holds API tokens, so keep it private.")
