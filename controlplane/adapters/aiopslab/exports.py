"""Metrics and spans as typed tables, from exported files or from the text that `read_metrics` prints."""

import re
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from controlplane.adapters.tables import Clock, Source, open_table, read_numbers
from controlplane.contracts.errors import InputError

METRIC_COLUMNS = ("timestamp", "cmdb_id", "kpi_name", "value")
SPAN_COLUMNS = ("trace_id", "span_id", "parent_span", "service_name", "start_time", "duration", "has_error")
MAX_ROWS = 20_000_000
_TIMES = {"timestamp": 1.0, "start_time": 1e-6}  # seconds in each column's unit
_NUMBERS = ("value", "duration")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def read_export(sources: Sequence[Source], columns: Sequence[str]) -> pl.DataFrame:
    """These columns of each file, with times in Unix seconds."""
    parts, rows = [no_rows(columns)], 0
    for source in sources:
        table = open_table(source, expect=columns)
        found = dict(zip(columns, table.require(*columns), strict=True))
        clocks = {name: Clock(table, found[name], bare_unit=_TIMES[name]) for name in found if name in _TIMES}
        for batch in table.batches(list(found.values())):
            if (rows := rows + batch.height) > MAX_ROWS:
                raise table.source.error(f"the export has more than the limit of {MAX_ROWS:,} rows")
            cells = {name: batch[column] for name, column in found.items()}
            cells |= {name: clock.read(batch) / 1e6 for name, clock in clocks.items()}
            cells |= {name: read_numbers(table, batch, found[name]) for name in found if name in _NUMBERS}
            parts.append(_typed(pl.DataFrame(cells)))
    return pl.concat(parts)


def read_printed(text: str, columns: Sequence[str]) -> pl.DataFrame:
    """A table whose cells end where their headings do. Cells may hold spaces. An error or an empty table
    has no such heading, and gives no rows."""
    header, *lines = text.split("\n")
    headings = list(re.finditer(r"\S+", header))
    edges = pairwise([0, *(heading.end() for heading in headings)])
    places = {heading[0]: edge for heading, edge in zip(headings, edges, strict=True)}
    if not places.keys() >= set(columns):
        return no_rows(columns)
    rows = pl.Series([line for line in lines if len(line) == len(header)], dtype=pl.String)
    cells = {
        name: rows.str.slice(start, end - start).str.strip_chars() for name, (start, end) in places.items()
    }
    cells |= {
        name: cells[name].cast(pl.Float64, strict=False) * _TIMES[name] for name in cells if name in _TIMES
    }
    return _typed(pl.DataFrame({name: cells[name] for name in columns}))


def no_rows(columns: Sequence[str]) -> pl.DataFrame:
    return _typed(pl.DataFrame(schema=dict.fromkeys(columns, pl.String)))


def _typed(table: pl.DataFrame) -> pl.DataFrame:
    numbers = [name for name in table.columns if name in _TIMES or name in _NUMBERS]
    table = table.with_columns(pl.col(numbers).cast(pl.Float64, strict=False).fill_nan(None))
    if "has_error" not in table.columns:
        return table
    flags = table["has_error"].str.to_lowercase()
    if (odd := flags.filter(~flags.is_in([*_FLAGS, "nan"]))).len():
        raise InputError(f"has_error must be True or False, not {odd[0][:40]!r}")
    return table.with_columns(flags.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean))
