"""Which column of a table is the time, and which the load."""

import re

import numpy as np
import polars as pl

from controlplane.adapters.tables import Table
from controlplane.adapters.tables.clock import offset_unit
from controlplane.adapters.tables.layout import TIME_NAMES, key
from controlplane.adapters.tables.numbers import MISSING, split_cells
from controlplane.adapters.tables.source import shown
from controlplane.adapters.tables.spellings import spelling_of
from controlplane.adapters.tables.table import listed
from controlplane.adapters.traces import meaning
from controlplane.contracts.errors import InputError

_TIME_OF_DAY = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"
_EPOCH = r"1\d{9}(\d{3}){0,3}([.,]\d+)?"


def _first(table: Table, column: str) -> str:
    return "".join(table.sample[column].drop_nulls().head(1))


def time_columns(table: Table) -> list[str]:
    """The column of times, followed by the time of day where that has a column of its own."""
    if table.source.hints.time_column:
        (column,) = table.require(table.source.hints.time_column)
    else:
        column = _find_time(table)
    if ":" in _first(table, column):
        return [column]
    of_day = [name for name in table.columns if re.fullmatch(_TIME_OF_DAY, _first(table, name))]
    return [column, *of_day[:1]] if spelling_of(_first(table, column)) else [column]


def _find_time(table: Table) -> str:
    dated = [name for name in table.columns if spelling_of(_first(table, name))]
    named = [name for name in table.columns if key(name) in TIME_NAMES]
    epochs = [name for name in table.columns if re.fullmatch(_EPOCH, _first(table, name))]
    found = [name for name in named if name in dated + epochs] or dated or named or epochs
    found = found or [name for name in table.columns if offset_unit(name) and not meaning.rate_unit(name)][:1]
    found = [name for name in found if ":" in _first(table, name)] or found
    starts = [name for name in found if re.search("start|begin|offered|arriv", name, re.IGNORECASE)]
    if len(found := starts or found) == 1:
        return found[0]
    if found:
        raise InputError(f"{listed(found)} all hold times; choose one with --time-column")
    has = f"the columns are {listed(table.columns)}" if table.has_header else "there is no header"
    raise InputError(f"no column holds dates or Unix times ({has}); a trace has timestamp,requests")


def numeric_columns(table: Table, names: list[str]) -> dict[str, str]:
    """The columns that mostly hold numbers, each with the unit written in its cells, if any."""
    found = {}
    for name in names:
        cells = table.sample[name].drop_nulls().head(200)
        if cells.len() and not cells.cast(pl.Float64, strict=False).has_nulls():
            found[name] = ""
            continue
        parts = split_cells(cells.filter(~cells.str.to_lowercase().is_in(MISSING)))
        # A column that is empty so far may be a series that begins later.
        unknown = not parts.height and not name.startswith("column ")
        if unknown or 2 * parts["digits"].count() > parts.height or meaning.is_plainly_load(name):
            found[name] = "".join(parts["unit"].drop_nulls().head(1))
    return found


def load_columns(table: Table, numeric: dict[str, str]) -> list[str]:
    """The columns to add up. None of them, where no column could be a load."""
    hints = table.source.hints
    if hints.column:
        return meaning.choose(list(numeric), hints.column, "--column")
    fitting = [name for name, unit in numeric.items() if not unit or meaning.unit_in_cells(unit)]
    possible = [name for name in fitting if numeric[name] or meaning.could_be_load(name)]
    possible = possible or (fitting if hints.unit else [])
    if hints.series and (chosen := meaning.matching(possible, hints.series)):
        return chosen
    plain = [name for name in possible if meaning.is_plainly_load(name)]
    rivals = [name for name in possible if numeric[name] or re.search("req|rps", name, re.IGNORECASE)]
    if len(plain) == 1 and set(rivals) <= set(plain):
        return plain
    try:
        return meaning.choose(possible, None, "--column")
    except InputError as error:
        if any(map(meaning.identifies_request, table.columns)):
            raise InputError(f"{error}; if each row is one request, give --unit request") from None
        raise


def holds_single_requests(table: Table, others: list[str], times: pl.Series) -> bool:
    """Requests arrive unevenly, and their columns describe them; measurements come by the clock."""
    if any(key(name) == "requestid" for name in others):
        return True
    apart = np.abs(np.diff(times.drop_nulls().to_numpy()))
    usual = np.median(apart) if len(apart) else 1
    by_the_clock = usual > 0 and np.mean(np.abs(apart - usual) <= 0.05 * usual) > 0.8
    described = any(map(meaning.describes_request, others))
    if any(map(meaning.measures_resource, others)):
        described = any(map(meaning.identifies_request, others))
    return not by_the_clock and (described or not numeric_columns(table, others))


def no_load(numeric: dict[str, str], others: list[str]) -> InputError:
    if units := [unit for unit in numeric.values() if unit]:
        return InputError(
            f"there is no request load here: {listed(list(numeric))} are in units such as {shown(units[0])}"
        )
    if not numeric:
        has = f"only {listed(others)}" if others else "nothing else"
        return InputError(
            f"there are times, but no column of requests ({has}); if each row is one, give --unit request"
        )
    return InputError(
        f"there is no request load here: by name, {listed(list(numeric))} measure something else. "
        "If one does count requests, give --column and --unit"
    )
