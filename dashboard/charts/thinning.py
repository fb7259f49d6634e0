"""Fewer points than pixels, with every spike, dip and gap still there."""

import numpy as np

from controlplane.contracts.trace import Series

BUCKETS = 480
GAP_STEPS = 3  # a longer wait between rows means that nothing was recorded
LEAST = "least:"


def thin(columns: dict[str, Series]) -> dict[str, Series]:
    """Each column becomes its buckets' highest values, and `LEAST + name` their lowest.

    A bucket that holds both data and a gap has three points: two to draw its value, then the gap.
    """
    columns = _with_gaps(columns)
    times = columns.pop("at")
    if len(times) <= 2 * BUCKETS:
        return columns | {"at": times}
    firsts = np.unique(np.searchsorted(times, np.linspace(times[0], times[-1], BUCKETS, endpoint=False)))
    lasts = np.r_[firsts[1:], len(times)] - 1
    thinned = {"at": np.c_[times[firsts], (times[firsts] + times[lasts]) / 2, times[lasts]]}
    wanted = np.zeros((len(firsts), 3), bool)
    wanted[:, 0] = wanted[-1] = True
    for name, values in columns.items():
        high, low = np.fmax.reduceat(values, firsts), np.fmin.reduceat(values, firsts)
        broken = np.logical_or.reduceat(np.isnan(values), firsts)
        wanted[broken & ~np.isnan(high)] = True
        thinned[name] = np.c_[high, high, np.where(broken, np.nan, high)]
        thinned[LEAST + name] = np.c_[low, low, np.where(broken, np.nan, low)]
    return {name: points[wanted] for name, points in thinned.items()}


def _with_gaps(columns: dict[str, Series]) -> dict[str, Series]:
    times = columns["at"]
    waits = np.diff(times)
    step = np.median(waits) if len(waits) else 0
    silences = np.flatnonzero(waits > GAP_STEPS * step)
    if not len(silences):
        return dict(columns)
    return {
        name: np.insert(values, silences + 1, times[silences] + step if name == "at" else np.nan)
        for name, values in columns.items()
    }
