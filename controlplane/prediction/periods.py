"""Finds the period of a timer, such as a job that calls a service every five minutes."""

import numpy as np
from numpy.typing import NDArray

from controlplane.prediction.history import DAY, WEEK, Floats

SHORTEST, LONGEST = 2, DAY // 2  # the day and the week have features of their own
LEAST_CYCLES = 3
USUAL_TIMER = 5  # the one to watch while none has been found


def find_timer(values: Floats) -> int | None:
    """The shortest period, in slots, at which changes in demand clearly repeat."""
    changes = np.diff(np.sqrt(values[-WEEK:], dtype=np.float64))
    if len(changes) < 10 * LEAST_CYCLES:
        return None
    limit = np.quantile(np.abs(changes), 0.998)  # two chance spikes must not pass for a timer
    changes = changes.clip(-limit, limit)
    chance = 1 / np.sqrt(len(changes))
    match = _autocorrelation(changes)
    match[:SHORTEST] = 0
    if match.max() < 5 * chance:
        # The direction of a change may be random while its time is not.
        sizes = _autocorrelation(np.abs(changes))
        match = sizes - np.convolve(sizes, [0.25, 0.25, 0, 0.25, 0.25], "same")
        match[:3] = match[-2:] = 0
        if match.max() < 8 * chance:
            return None
    return int(np.argmax(match >= 0.75 * match.max()))


def correlation_at(values: Floats, lag: int) -> float:
    if len(values) < lag + DAY or not values[lag:].std() or not values[:-lag].std():
        return 0.0
    return float(np.corrcoef(values[lag:], values[:-lag])[0, 1])


def _autocorrelation(series: NDArray[np.float64]) -> NDArray[np.float64]:
    size = 1 << (len(series) + LONGEST).bit_length()
    sums = np.fft.irfft(np.abs(np.fft.rfft(series - series.mean(), size)) ** 2)
    shares: NDArray[np.float64] = sums[: min(LONGEST, len(series) // LEAST_CYCLES) + 1] / (sums[0] or 1)
    return shares
