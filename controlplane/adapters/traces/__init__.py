"""Offered load from the files that users have. The format is known by the content, never by the name."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from controlplane.adapters.cluster_traces.layouts import recognise
from controlplane.adapters.tables import Source, open_table
from controlplane.adapters.tables.clock import zone_named
from controlplane.adapters.tables.source import FileError
from controlplane.adapters.traces.access_log import is_access_log, read_access_log
from controlplane.adapters.traces.azure_functions import FUNCTION, is_azure_functions, read_azure_functions
from controlplane.adapters.traces.exports import is_json, read_export
from controlplane.adapters.traces.grid import Grid
from controlplane.adapters.traces.series import as_trace
from controlplane.adapters.traces.tabular import read_table
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import NO_HINTS, TraceHints
from controlplane.contracts.trace import Trace


def read_trace(
    path: Path,
    hints: TraceHints = NO_HINTS,
    *,
    name: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Trace:
    """`progress` hears the share of the file that has been read."""
    zone = zone_named(hints.timezone) or "UTC"
    source = Source(path, hints, progress, name or "")
    try:
        grid, notes = _read(source)
        trace = as_trace(name or Path(path.name.removesuffix(".gz")).stem, grid, notes)
    except FileError:
        raise
    except InputError as error:
        raise source.error(str(error)) from None
    if progress:
        progress(1.0)
    return replace(trace, timezone=zone)


def _read(source: Source) -> tuple[Grid, list[str]]:
    if is_json(source):
        return read_export(source)
    if is_access_log(source):
        return read_access_log(source)
    table = open_table(source, expect=["requests", FUNCTION, *filter(None, [source.hints.time_column])])
    if layout := recognise(table):
        raise InputError(
            f"this is a cluster trace ({layout.title}) with no request load; use import-scenario"
        )
    grid, notes = read_azure_functions(table) if is_azure_functions(table) else read_table(table)
    return grid, notes + table.notes
