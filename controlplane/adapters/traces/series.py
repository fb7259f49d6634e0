"""From named series of times and values to one load, and the account of what was understood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from controlplane.adapters.tables.clock import EARLIEST, moment
from controlplane.adapters.tables.source import shown
from controlplane.adapters.tables.table import listed
from controlplane.adapters.traces import meaning, queries
from controlplane.adapters.traces.grid import Grid, check_span, lay_out
from controlplane.contracts.durations import HOUR, MINUTE, format_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import Unit
from controlplane.contracts.trace import Series, Trace

MAX_VALUES = 3_000_000
MAX_RATE = 1e9
_SECONDS = {"per-second": 1, "per-minute": MINUTE, "per-hour": HOUR}
_UNIT_WORDS = {
    "count": "a count of the requests in each row",
    "per-second": "a rate, in requests a second",
    "per-minute": "a rate, in requests a minute",
    "per-hour": "a rate, in requests an hour",
    "counter": "a counter, whose growth is the load",
}


@dataclass(frozen=True, eq=False)
class Samples:
    name: str
    times: Series  # Unix seconds, in any order
    values: Series  # NaN where missing


def load_from(
    chosen: Sequence[Samples],
    unit: Unit | None,
    *,
    measure: str = "",
    written: Unit | None = None,
    fallback: Unit | None = None,
) -> Grid:
    """Adds the series up. Without a `unit`, it is judged by `measure`, or else by each series' own name.

    A query in that name outranks the unit that is `written` in the cells, which is only a panel's label.
    """
    notes: list[str] = []
    points = sum(np.count_nonzero(~np.isnan(one.values)) for one in chosen)
    if points < 2:
        held = "only one data point" if points else "no values (all are empty or NaN)"
        raise InputError(f"{listed([one.name for one in chosen])} holds {held}: too little to replay")
    tidy = [_in_order(one, notes) for one in chosen if not np.isnan(one.values).all()]
    if unit == "request":
        raise InputError(f"this is a series of values, not of single requests; use {meaning.UNIT_OPTIONS}")
    if not unit and (seconds := _increase_range(tidy, measure)):
        tidy, unit = [replace(one, values=one.values / seconds) for one in tidy], "per-second"
        notes.append(
            f"Query: increase() over {format_duration(seconds)}, so values are divided by {seconds:g}"
        )
        if seconds > 2 * MINUTE:
            notes.append(f"Too coarse: an average over {format_duration(seconds)} hides shorter spikes")
    unit = unit or written or _judge_unit(tidy, measure, fallback, notes)
    if unit == "counter":
        tidy = [_growth(one, notes) for one in tidy]
    times, values = _added_up(tidy, notes)
    if len(times) < 2:
        raise InputError("the rows cover only one step: too little to replay")
    grid = lay_out(times, values / _SECONDS.get(unit, 1), counts=unit == "count")
    return replace(grid, notes=(f"Unit: {_UNIT_WORDS[unit]}", *dict.fromkeys(notes), *grid.notes))


def _in_order(series: Samples, notes: list[str]) -> Samples:
    times, values = series.times, series.values
    if (negative := np.flatnonzero(values < 0)).size:
        at = negative[0]
        raise InputError(f"{shown(series.name)} is negative ({values[at]:g}) at {moment(times[at])} UTC")
    check_span(times.min(), times.max())
    if (np.diff(times) > 0).all():
        return series
    if (np.diff(times) < 0).any():
        notes.append("Order: the rows were sorted by time")
    order = np.lexsort((values, times))  # of two rows at one time, an empty one comes last
    times, values = times[order], values[order]
    again = np.r_[False, np.diff(times) == 0]
    if (clash := np.flatnonzero(again & (np.diff(values, prepend=0) > 0))).size:
        at = clash[0]
        raise InputError(
            f"{shown(series.name)} is both {values[at - 1]:g} and {values[at]:g} at {moment(times[at])}; "
            "remove one row, give --timezone if the clocks went back then, "
            "or --unit request if each row is one request"
        )
    if again.any():
        notes.append(f"Repeats: {again.sum():,} repeated rows count once")
    return Samples(series.name, times[~again], values[~again])


def _increase_range(series: list[Samples], measure: str) -> float | None:
    names = [measure or one.name for one in series]
    ranges = {queries.increase_range(name) for name in names if meaning.could_be_load(name)}
    if len(ranges) > 1:
        raise InputError(f"{listed(names)} are in different units; choose one")
    return ranges.pop() if ranges else None


def _judge_unit(series: list[Samples], measure: str, fallback: Unit | None, notes: list[str]) -> Unit:
    busiest = max(series, key=lambda one: np.nansum(one.values))
    name = measure or busiest.name
    if not meaning.could_be_load(name):
        raise InputError(
            f"{shown(name)} is no request load, by its name; if it is, give {meaning.UNIT_OPTIONS}"
        )
    named = {meaning.rate_unit(measure or one.name) for one in series}
    if len(named - {None}) > 1:
        raise InputError(f"{listed([one.name for one in series])} are in different units; choose one")
    if unit := meaning.unit_by_name(name, busiest.values):
        return unit
    if meaning.only_grows(busiest.values):
        raise InputError(
            f"{shown(name)} hardly ever falls; give --unit counter if it is a running total, "
            "or else --unit count (requests in each row) or per-second"
        )
    if fallback is None:
        raise InputError(f"nothing says what the values of {shown(name)} are; give {meaning.UNIT_OPTIONS}")
    if fallback == "count":
        return fallback
    if queries.looks_like_increase(busiest.values):
        raise InputError(
            "the file does not hold its query, and the values look like those of increase(), not of rate(); "
            f"{queries.EXPORT_AGAIN}, or per-second if they are a rate"
        )
    notes.append(
        "Assumed: the file does not hold its query, so it is taken for a plain rate(); "
        "if it was an increase() or was multiplied, give --unit"
    )
    return fallback


def _growth(counter: Samples, notes: list[str]) -> Samples:
    """Requests a second from each reading to the next. A fall is a restart from zero."""
    change = np.diff(counter.values)
    if (resets := change < 0).any():
        notes.append(f"Counter resets: {resets.sum():,} in {shown(counter.name)}, each a restart from zero")
    grown = np.where(resets, counter.values[1:], change)
    return Samples(counter.name, counter.times[:-1], grown / np.diff(counter.times))


def _added_up(series: list[Samples], notes: list[str]) -> tuple[Series, Series]:
    if len(series) == 1:
        return series[0].times, series[0].values
    times, slot = np.unique(np.concatenate([one.times for one in series]), return_inverse=True)
    steps = [np.median(np.diff(one.times)) for one in series if len(one.times) > 1]
    if steps and np.median(np.diff(times)) < 0.75 * min(steps):
        raise InputError("the series were sampled at different times and cannot be added up; choose one")
    values = np.concatenate([one.values for one in series])
    present = np.bincount(slot, ~np.isnan(values))
    if partly := np.count_nonzero((present > 0) & (present < len(series))):
        notes.append(f"Added up: in {partly:,} steps only some of the series have a value")
    return times, np.where(present > 0, np.bincount(slot, np.nan_to_num(values)), np.nan)


def as_trace(name: str, grid: Grid, notes: Sequence[str]) -> Trace:
    """Drops the empty ends, and puts step, range and gaps into words."""
    known = np.flatnonzero(~np.isnan(grid.rates))
    if len(known) < 2:
        raise InputError("the data covers only one step: too little to replay")
    rates, step = grid.rates[known[0] : known[-1] + 1], grid.step
    if (peak := np.nanmax(rates)) > MAX_RATE:
        raise InputError(f"the load reaches {peak:.3g} requests a second, past the limit of {MAX_RATE:,.0f}")
    start = float(grid.start + known[0] * step)
    length = len(rates) * step
    dates = f"{moment(start)} to {moment(start + length)} UTC" if start >= EARLIEST else "undated"
    said = [
        *notes,
        *grid.notes,
        f"Step: {format_duration(step)}",
        f"Range: {dates} ({format_duration(length)})",
    ]
    if (gaps := np.diff(known) - 1).any():
        said.append(
            f"Gaps: {np.count_nonzero(gaps):,}, {format_duration(gaps.sum() * step)} in all "
            f"({gaps.sum() / len(rates):.1%}), the longest {format_duration(gaps.max() * step)}; "
            "they count as unknown, not as zero"
        )
    else:
        said.append("Gaps: none")
    if step > MINUTE:
        said.append(
            f"Too coarse: steps of {format_duration(step)} hide shorter spikes, which decide how many "
            "requests fail, so the result is optimistic; use steps of a minute or less if you can"
        )
    return Trace(name, start, step, rates, tuple(said))
