"""A service's recent demand, as the peak of each minute of its own wall clock."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controlplane.contracts.trace import Trace

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

SLOT = 60.0  # seconds
HOUR, DAY, WEEK = 60, 1440, 10080  # in slots
KEPT = 2 * WEEK + 2 * HOUR
ROOM = 4 * HOUR  # slots that can be added before the values are copied again
SHORT_GAP = 10  # a longer one is filled from the day before


class History:
    """A gap is filled, so that features can read across it, and marked, so that it is never a label.

    When the clocks change, an hour is repeated or cut out of the past. Yesterday's 09:00 then stays
    exactly one day of slots before today's.
    """

    def __init__(self, timezone: str = "UTC", phase: float = 0.0) -> None:
        self.phase = phase  # seconds past the minute at which slots begin
        self.newest = 0  # the number of the last slot, which may still be filling
        self.added = 0  # slots ever, forgotten ones too
        self._size = 0
        self._values: Floats = np.zeros(0, np.float32)
        self._gaps = 0  # a bit for each slot, set where it was filled
        self._offset = 0
        try:
            self._zone = ZoneInfo(timezone)
        except ZoneInfoNotFoundError, ValueError:  # a bad annotation must not stop every forecast
            self._zone = ZoneInfo("UTC")

    @classmethod
    def of(cls, trace: Trace, timezone: str = "UTC") -> History:
        history = cls(timezone, trace.start % SLOT if trace.step >= SLOT else 0.0)
        first = math.floor((trace.start - history.phase) / SLOT + 1e-6)
        peaks = _slot_peaks(trace, trace.start - history.end_of(first - 1))
        known = np.flatnonzero(~np.isnan(peaks[-KEPT:])) + max(0, len(peaks) - KEPT)
        hours = np.diff((first + known) // (HOUR // 2)) > 0  # clocks change on the hour or half hour
        for run in np.split(known, np.flatnonzero((np.diff(known) > 1) | hours) + 1) if len(known) else ():
            history.extend(first + int(run[0]), peaks[run])
        return history

    def __len__(self) -> int:
        return self._size

    @property
    def values(self) -> Floats:
        return self._values[: self._size]

    @property
    def known(self) -> NDArray[np.bool_]:
        packed = np.frombuffer(self._gaps.to_bytes(self._size // 8 + 1, "little"), np.uint8)
        return np.logical_not(np.unpackbits(packed, count=self._size, bitorder="little"))

    def slot_ending(self, at: float) -> int:
        """The slot of a measurement whose interval ends at this time."""
        return math.ceil((at - self.phase) / SLOT - 1e-6) - 1

    def end_of(self, slot: int) -> float:
        return self.phase + (slot + 1) * SLOT

    def revise(self, peak: float) -> None:
        self._values[self._size - 1] = peak

    def extend(self, slot: int, peaks: NDArray[np.float64] | tuple[float]) -> None:
        """Add slots from this one on, which is later than the newest."""
        missing = slot - self.newest - 1 if self._size else 0
        if missing >= KEPT:
            self._size = self._gaps = missing = 0
        while missing:
            count = min(missing, DAY)
            from_yesterday = missing > SHORT_GAP and self._size >= DAY
            self._append(
                self.values[-DAY:][:count] if from_yesterday else self.values[-1], count, known=False
            )
            missing -= count
        self._follow_clocks(slot)
        self._append(peaks, len(peaks), known=True)
        self.newest = slot + len(peaks) - 1

    def _append(self, values: ArrayLike, count: int, known: bool) -> None:
        if self._size + count > len(self._values):
            self._keep(np.arange(max(0, self._size + count - KEPT), self._size), count)
        self._values[self._size : self._size + count] = values
        if not known:
            self._gaps |= (2**count - 1) << self._size
        self._size += count
        self.added += count

    def _keep(self, slots: Indices, spare: int) -> None:
        self._values = np.r_[self._values[slots], np.zeros(spare + ROOM, np.float32)]
        self._gaps = int.from_bytes(np.packbits(~self.known[slots], bitorder="little").tobytes(), "little")
        self._size = len(slots)

    def _follow_clocks(self, slot: int) -> None:
        offset = datetime.fromtimestamp(self.end_of(slot) - SLOT / 2, self._zone).utcoffset()
        before, self._offset = self._offset, round(offset.total_seconds() / SLOT) if offset else 0
        shift, seam = self._offset - before, self._size - 2 * HOUR  # the latest slots stay as they were
        if shift and seam > abs(shift):
            self._keep(np.r_[: seam + min(0, shift), seam - max(0, shift) : self._size], 0)


def _slot_peaks(trace: Trace, lead: float) -> NDArray[np.float64]:
    """`lead` is how far into its slot the trace starts."""
    rates = np.where(np.isfinite(trace.rates) & (trace.rates >= 0), trace.rates, np.nan)
    if trace.step >= SLOT:
        middles = SLOT * (np.arange(round(trace.duration / SLOT)) + 0.5)
        return rates.take((middles // trace.step).astype(int), mode="clip")
    slots = (lead + trace.step * (np.arange(len(rates)) + 0.5)) // SLOT
    return np.fmax.reduceat(rates, np.flatnonzero(np.diff(slots, prepend=-1))) if len(rates) else rates
