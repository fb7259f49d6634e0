from pathlib import Path

import click


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
def command(path: Path) -> None:
    """Copy the whole database to a file, while it is in use.

    \b
    Example:
      cloud-orchestrator backup records.backup
    """
    from controlplane.config.startup import open_database

    open_database()
    from controlplane.records.backups import back_up

    back_up(path)
    click.echo(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB). It holds API tokens, so keep it private.")
