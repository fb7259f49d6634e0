"""Fewer points than pixels, with every spike and every gap still there."""

import numpy as np

from controlplane.contracts.trace import Series

BUCKETS = 500
GAP_STEPS = 3  # a longer wait between rows means that nothing was recorded


def thin(columns: dict[str, Series]) -> dict[str, Series]:
    """Each bucket keeps its lowest and highest value, then a third point that is NaN if it holds a gap."""
    columns = _with_gaps(columns)
    times = columns["at"]
    if len(times) <= 3 * BUCKETS:
        return columns
    edges = np.linspace(times[0], times[-1], BUCKETS, endpoint=False)
    firsts = np.unique(np.searchsorted(times, edges))
    lasts = np.r_[firsts[1:], len(times)] - 1
    thinned = {"at": np.c_[times[firsts], (times[firsts] + times[lasts]) / 2, times[lasts]].ravel()}
    for name, values in columns.items():
        if name != "at":
            low, high = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
            falling = values[lasts] < values[firsts]
            closing = np.where(np.logical_or.reduceat(np.isnan(values), firsts), np.nan, values[lasts])
            thinned[name] = np.c_[np.where(falling, high, low), np.where(falling, low, high), closing].ravel()
    return thinned


def _with_gaps(columns: dict[str, Series]) -> dict[str, Series]:
    times = columns["at"]
    waits = np.diff(times)
    if not len(waits):
        return columns
    step = np.median(waits)
    silences = np.flatnonzero(waits > GAP_STEPS * step)
    if not len(silences):
        return columns
    return {
        name: np.insert(values, silences + 1, times[silences] + step if name == "at" else np.nan)
        for name, values in columns.items()
    }
