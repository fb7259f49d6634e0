"""Single requests, counted into steps as they are read."""

import numpy as np
from numpy.typing import NDArray

from controlplane.adapters.traces.grid import Grid, check_span
from controlplane.contracts.durations import HOUR, MINUTE, format_duration
from controlplane.contracts.errors import InputError

STEP = 15  # a replay's tick
_SILENCE = 15 * MINUTE


class Tally:
    def __init__(self) -> None:
        self._first = 0
        self._counts = np.zeros(0)

    def add(self, seconds: NDArray[np.int64], counts: NDArray[np.int64] | None = None) -> None:
        if not len(seconds):
            return
        slots = seconds // STEP
        low, high = int(slots.min()), int(slots.max())
        if not len(self._counts):
            self._first = low
        first, end = min(low, self._first), max(high + 1, self._first + len(self._counts))
        check_span(first * STEP, (end - 1) * STEP)
        self._counts = np.pad(self._counts, (self._first - first, end - self._first - len(self._counts)))
        self._first = first
        self._counts[low - first : high - first + 1] += np.bincount(slots - low, counts)

    def grid(self) -> Grid:
        busy = (self._first + np.flatnonzero(self._counts)) * STEP
        if len(busy) < 2:
            raise InputError(
                f"there are {self._counts.sum():,.0f} requests within {STEP} s: too little to replay"
            )
        notes = [f"Unit: each row is one request; {self._counts.sum():,.0f} were counted"]
        if (silence := np.diff(busy).max() - STEP) >= _SILENCE:
            notes.append(f"Silence: up to {format_duration(silence)} without a request counts as no load")
        minutes = np.unique(busy % HOUR // MINUTE)
        if len(minutes) == 1 and len(np.unique(busy // HOUR)) > 3:
            notes.append(
                f"Doubtful: every request falls in minute :{minutes[0]:02} of its hour. "
                "Unless a timer sends them, this is a sample, and its rates are not the service's"
            )
        return Grid(float(self._first * STEP), float(STEP), self._counts / STEP, tuple(notes))
