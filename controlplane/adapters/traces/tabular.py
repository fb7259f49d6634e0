"""Tables of load: a column for each series, a row for each series and time, or a row for each request."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from controlplane.adapters.tables import ROW, Clock, Table
from controlplane.adapters.tables.clock import SECOND
from controlplane.adapters.tables.layout import key
from controlplane.adapters.tables.numbers import read_quantities
from controlplane.adapters.tables.source import shown
from controlplane.adapters.tables.table import listed
from controlplane.adapters.traces import columns, meaning
from controlplane.adapters.traces.grid import Grid
from controlplane.adapters.traces.series import MAX_VALUES, Samples, load_from
from controlplane.adapters.traces.tally import Tally
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import Unit

MAX_SERIES = 10_000
_TIME = "#time"


def read_table(table: Table) -> tuple[Grid, list[str]]:
    if table.sample.is_empty():
        raise InputError("there is a header, but no rows of data")
    hints, time = table.source.hints, columns.time_columns(table)
    others = [name for name in table.columns if name not in time]
    if hints.unit != "request":
        numeric = columns.numeric_columns(table, others)
        if loads := columns.load_columns(table, numeric):
            labels = [name for name in others if name not in numeric or meaning.identifies_request(name)]
            if unused := [name for name in numeric if name not in loads + labels]:
                table.note(f"Not used: {listed(unused, 4)}")
            return _read_series(table, time, loads, [name for name in labels if name not in loads])
        first_times = next(_timed(table, time, []))[_TIME]
        if not columns.holds_single_requests(table, others, first_times):
            raise columns.no_load(numeric, others)
    tally = Tally()
    for batch in _timed(table, time, []):
        if batch[_TIME].has_nulls():
            raise table.source.error("the request has no time", batch.filter(pl.col(_TIME).is_null())[ROW][0])
        tally.add(batch[_TIME].to_numpy() // SECOND)
    return tally.grid(), [f"Column: none; the rows are counted by {listed(time)}"]


def _timed(table: Table, time: list[str], others: list[str]) -> Iterator[pl.DataFrame]:
    clock = Clock(table, time[0])
    for batch in table.batches([*time, *others]):
        joined = batch.with_columns(pl.concat_str(time, separator=" ")) if len(time) > 1 else batch
        yield batch.with_columns(clock.read(joined).alias(_TIME))


def _read_series(
    table: Table, time: list[str], loads: list[str], labels: list[str]
) -> tuple[Grid, list[str]]:
    hints = table.source.hints
    times, values, written = _read_values(table, time, loads)
    series = [Samples(name, times, values[name]) for name in loads]
    notes, measure = [f"Column: {listed(loads)}{', added up' * (len(loads) > 1)}"], ""
    by_label = hints.series and not meaning.matching(loads, hints.series)
    if labels and (by_label or len(np.unique(times)) < len(times)):
        rows = _rows_by_label(table, time, labels)
        if len(rows) > 1 or by_label:
            chosen = meaning.choose(list(rows), hints.series)
            series = [
                Samples(name, times[rows[name]], values[load][rows[name]])
                for name in chosen
                for load in loads
            ]
            notes.append(f"Series: {listed(chosen)}{', added up' * (len(chosen) > 1)}")
            measure = "" if key(loads[0]) == "value" else loads[0]
    elif by_label:
        meaning.choose(loads, hints.series)
    written |= {table.units.get(name, "").strip("()[]-") for name in loads}
    in_cells = None if hints.unit else _written_unit(written)
    ours = [key(name) for name in (*time, *loads)] == ["timestamp", "requests"]
    fallback: Unit | None = "count" if ours else None
    return load_from(series, hints.unit, measure=measure, written=in_cells, fallback=fallback), notes


def _read_values(
    table: Table, time: list[str], loads: list[str]
) -> tuple[np.ndarray, dict[str, np.ndarray], set[str]]:
    parts, written, size = [], set(), 0
    for batch in _timed(table, time, loads):
        if (size := size + batch.height * len(loads)) > MAX_VALUES:
            raise InputError(f"there are more values than the limit of {MAX_VALUES:,}; export longer steps")
        if batch[_TIME].has_nulls():
            row = batch.filter(pl.col(_TIME).is_null())[ROW][0]
            raise table.source.error(f"there is no time in {shown(time[0])}", row)
        numbers = [read_quantities(table, batch, name) for name in loads]
        written |= {unit for _, units in numbers for unit in units}
        parts.append(pl.DataFrame([batch[_TIME], *(values for values, _ in numbers)]))
    frame = pl.concat(parts)
    return frame[_TIME].to_numpy() / SECOND, {name: frame[name].to_numpy() for name in loads}, written


def _rows_by_label(table: Table, time: list[str], labels: list[str]) -> dict[str, np.ndarray]:
    """Where several rows share a time, the other columns say which series each belongs to."""
    label = pl.concat_str(labels, separator=" ", ignore_nulls=True).alias("label")
    rows: dict[str, list[np.ndarray]] = {}
    offset = 0
    for batch in table.batches([*time, *labels]):
        grouped = (
            batch.select(label).with_row_index(offset=offset).group_by("label", maintain_order=True).all()
        )
        for name, indices in zip(*grouped.head(MAX_SERIES + 1).get_columns(), strict=True):
            rows.setdefault(name, []).append(indices.to_numpy())
        offset += batch.height
        if len(rows) > MAX_SERIES:
            raise InputError(f"{listed(labels)} name more series than the limit of {MAX_SERIES:,}")
    return {name: np.concatenate(parts) for name, parts in rows.items()}


def _written_unit(written: set[str]) -> Unit | None:
    texts = sorted(written - {"", "UTC"})
    units = {meaning.unit_in_cells(text) for text in texts}
    if None in units or len(units) > 1:
        raise InputError(f"values in {listed(texts)} are not a request load in one unit")
    return units.pop() if units else None
