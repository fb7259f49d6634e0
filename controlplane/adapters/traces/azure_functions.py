"""The Azure Functions layout: a row for each function, and a column for each minute of one day."""

import re

import numpy as np
import polars as pl

from controlplane.adapters.tables import ROW, Table, read_numbers
from controlplane.adapters.tables.table import listed
from controlplane.adapters.traces.grid import Grid
from controlplane.adapters.traces.meaning import choose
from controlplane.adapters.traces.series import Samples, load_from
from controlplane.contracts.durations import MINUTE
from controlplane.contracts.errors import InputError

FUNCTION = "HashFunction"
MAX_FUNCTIONS = 500_000


def minute_columns(table: Table) -> dict[str, int]:
    """Each column that is called by a number, however a spreadsheet has written it."""
    digits = {
        name: re.sub(r"[.,\s](?=\d{3}$)|[.,]0$", "", name) for name in table.columns if name[0].isdigit()
    }
    if odd := [name for name, text in digits.items() if not re.fullmatch(r"[0-9]{1,6}", text)]:
        raise InputError(f"the column {listed(odd, 3)} is not called by the number of its minute")
    return {name: int(text) for name, text in digits.items()}


def is_azure_functions(table: Table) -> bool:
    return table.find(FUNCTION) is not None and len(minute_columns(table)) > 1


def read_azure_functions(table: Table) -> tuple[Grid, list[str]]:
    (function,), minutes, hints = table.require(FUNCTION), minute_columns(table), table.source.hints
    names: dict[str, None] = {}
    for batch in table.batches([function]):
        names |= dict.fromkeys(batch[function].fill_null("").str.head(64))
        if len(names) > MAX_FUNCTIONS:
            raise InputError(f"there are more functions than the limit of {MAX_FUNCTIONS:,}")
    if not names:
        raise InputError("there is a header, but no rows of data")
    chosen = choose(list(names), hints.series or hints.column)
    counts, wanted = np.zeros(len(minutes)), pl.Series(chosen).implode()
    for batch in table.batches([function, *minutes]):
        rows = batch.filter(pl.col(function).fill_null("").str.head(64).is_in(wanted))
        cells = rows.unpivot(list(minutes), index=ROW, value_name="invocations")
        values = read_numbers(table, cells, "invocations")
        if (negative := cells.filter(values < 0)).height:
            raise table.source.error("a count of invocations is negative", negative[ROW][0])
        counts += values.to_numpy().reshape(len(minutes), rows.height).sum(axis=1)
    times = (np.array(list(minutes.values()), dtype=np.float64) - 1) * MINUTE
    grid = load_from([Samples("invocations", times, counts)], "count")
    zone = "Time zone: unknown; the layout has minutes of a day, and no date"
    return grid, ["Format: Azure Functions invocations", f"Series: {listed(chosen, 3)}", zone]
