"""Rows at whatever times they were written, laid out on even steps.

A row's time is the start of the interval that it describes. The interval lasts until the next row, unless
that comes much later than its neighbours do: then the rest is a gap, which is never filled with a guess.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from controlplane.adapters.tables.clock import moment
from controlplane.contracts.durations import DAY, format_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.trace import Series

MAX_SPAN = 400 * DAY
MAX_STEPS = 3_000_000  # finer data is averaged
_RUN = 12  # so many equal intervals in a row are a change of step, not a string of gaps


@dataclass(frozen=True, eq=False)
class Grid:
    start: float
    step: float
    rates: Series
    notes: tuple[str, ...] = ()


def check_span(first: float, last: float) -> None:
    if last - first > MAX_SPAN:
        raise InputError(
            f"the times run from {moment(first)} to {moment(last)}, past the limit of "
            f"{MAX_SPAN // DAY} days; look for a mistyped date, or cut the file"
        )


def lay_out(times: Series, values: Series, *, counts: bool) -> Grid:
    """`times` rise strictly. `values` are requests in each row if `counts`, or else requests a second."""
    check_span(times[0], times[-1])
    finest = 1.0 if times[-1] - times[0] <= MAX_STEPS else 15.0
    for step in _likely_steps(np.diff(times)):
        position = (times - times[0]) / step
        slots = np.rint(position)
        if step >= finest and np.abs(position - slots).max() <= 0.25 and np.diff(slots).all():
            return _even(float(times[0]), step, slots.astype(np.int64), values, counts)
    return _uneven(times, values, counts, finest)


def _likely_steps(intervals: Series) -> list[float]:
    whole = np.rint(intervals)
    lengths, frequency = np.unique(whole, return_counts=True)
    median = float(np.quantile(intervals, 0.5, method="lower"))
    rounded = (round(median), 5 * round(median / 5), 60 * round(median / 60))
    lasting = np.sort(whole[_run_lengths(whole) >= _RUN])[:1]
    return [float(step) for step in (*rounded, lengths[frequency.argmax()], *lasting) if step > 0]


def _run_lengths(values: np.ndarray) -> np.ndarray:
    """For each value, how many equal ones stand in a row there."""
    lengths = pl.Series(values).rle().struct.field("len").to_numpy()
    return np.repeat(lengths, lengths)


def _even(start: float, step: float, slots: np.ndarray, values: Series, counts: bool) -> Grid:
    apart = np.diff(slots)
    widths = np.where(_run_lengths(apart) >= _RUN, apart, 1)
    widths = np.r_[widths, widths[-1]]
    rates = np.full(slots[-1] + widths[-1], np.nan)
    covered = np.repeat(slots - np.cumsum(widths) + widths, widths) + np.arange(widths.sum())
    rates[covered] = np.repeat(values / (widths * step) if counts else values, widths)
    coarsest = format_duration(widths.max() * step)
    notes = (f"Uneven steps: part of the data is in steps of {coarsest}, spread evenly",)
    return Grid(start, step, rates, notes if widths.max() > 1 else ())


def _uneven(times: Series, values: Series, counts: bool, finest: float) -> Grid:
    apart = np.diff(times)
    usual = pl.Series(apart).rolling_median(2 * _RUN + 1, center=True, min_samples=1).to_numpy()
    steady = np.mean(np.abs(apart - usual) <= 0.2 * usual) > 0.8
    widths = np.r_[np.where(apart <= (1.75 if steady else 4) * usual, apart, usual), usual[-1]]
    step = max(finest, float(np.rint(np.median(apart))))
    known = ~np.isnan(values)
    begins = times - times[0]
    edges = step * np.arange(max(np.ceil((begins[-1] + widths[-1]) / step - 1e-6), 1) + 1)
    corners = np.column_stack([begins, begins + widths]).ravel()

    def within_steps(amounts: Series) -> Series:
        running = np.repeat(np.r_[0, np.cumsum(np.where(known, amounts, 0))], 2)[1:-1]
        at_edges: Series = np.interp(edges, corners, running)
        return np.diff(at_edges)

    requests, covered = within_steps(values if counts else values * widths), within_steps(widths)
    rates = np.divide(requests, covered, out=np.full(len(covered), np.nan), where=covered > step / 100)
    spread = f"{format_duration(widths.min())} to {format_duration(widths.max())}"
    covers = spread if np.ptp(widths) > 0.05 else format_duration(widths[0])
    note = f"Resampled: rows that cover {covers} each were averaged over even steps"
    return Grid(float(times[0]), step, np.maximum(rates, 0), (note,))
