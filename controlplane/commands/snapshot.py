from pathlib import Path

import click

from controlplane.commands._options import FILE, NEW_FILE, json_option
from controlplane.commands._shared import print_json
from controlplane.contracts.errors import InputError
from controlplane.records.files import whole_file
lazy from controlplane.config.startup import open_database
lazy from controlplane.models import Run
lazy from controlplane.records.snapshots import SUFFIX, export_snapshot, import_snapshot


@click.group()
def command() -> None:
    """Save runs as one portable file, or load such a file.

    \b
    Example:
      cloud-orchestrator snapshot export 3 4 --output week.snapshot.gz
      cloud-orchestrator snapshot import week.snapshot.gz
    """


@command.command("export")
@click.argument("ids", metavar="[RUN]...", nargs=-1, type=click.IntRange(1, 2**53))
@click.option("--output", "-o", type=NEW_FILE, help="Default: by run id.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@json_option
def export(ids: tuple[int, ...], output: Path | None, force: bool, as_json: bool) -> None:
    """Write one run, or several as a comparison with the first as its baseline. Default: the newest run.

    \b
    Example:
      cloud-orchestrator snapshot export 3 --output week.snapshot.gz
    """
    open_database()
    ids = tuple(dict.fromkeys(ids or Run.objects.filter(parent=None).values_list("pk", flat=True)[:1]))
    runs = Run.objects.in_bulk(ids)
    if missing := [str(pk) for pk in ids if pk not in runs]:
        raise InputError(f"there is no run {', '.join(missing)}")
    if not ids:
        raise InputError("there is no run to export yet")
    output = output or Path(f"run-{'-'.join(map(str, ids))}{SUFFIX}")
    if output.exists() and not force:
        raise InputError(f"{output} exists; --force replaces it")
    with whole_file(output) as partial, partial.open("wb") as file:
        export_snapshot([runs[pk] for pk in ids], file)
    if as_json:
        print_json({"file": str(output), "runs": ids, "bytes": output.stat().st_size})
    else:
        click.echo(f"Wrote {', '.join(str(runs[pk]) for pk in ids)} to {output}")


@command.command("import")
@click.argument("path", metavar="FILE", type=FILE)
@json_option
def load(path: Path, as_json: bool) -> None:
    """Load a snapshot as new, read-only runs.

    \b
    Example:
      cloud-orchestrator snapshot import week.snapshot.gz
    """
    open_database()
    with path.open("rb") as file:
        runs = import_snapshot(file)
    if as_json:
        print_json({"runs": [{"id": run.pk, "kind": run.kind, "name": run.name} for run in runs]})
    else:
        click.echo(f"Imported {', '.join(map(str, runs))}")
