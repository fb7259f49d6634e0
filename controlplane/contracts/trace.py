"""Offered load over time, whatever file or server it came from."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    start: float  # Unix time at which the first step begins
    step: float  # seconds
    rates: Series  # requests a second within each step; NaN is a gap, which is not zero
    notes: tuple[str, ...] = ()  # what the reader understood or assumed, for the user to check
    synthetic: bool = False
    replicas: Series | None = None  # what really ran in each step, where the source knows
    timezone: str = "UTC"  # whose clock the daily pattern follows

    @property
    def duration(self) -> float:
        return len(self.rates) * self.step

    @property
    def digest(self) -> str:
        content = np.r_[self.start, self.step, np.nan_to_num(self.rates, nan=-1.0)]
        return hashlib.sha256(content.astype("<f8").tobytes()).hexdigest()
