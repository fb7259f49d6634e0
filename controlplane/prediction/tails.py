"""Reads a forecast's quantiles as a distribution. From one to the next, the chance falls exponentially."""

import math
from typing import Any

import numpy as np
from numba import njit

from controlplane.contracts.forecast import LEVELS
from controlplane.prediction.history import Floats

LOW, MEDIAN, HIGH, LAST = 0, LEVELS.index(0.5), LEVELS.index(0.99), len(LEVELS) - 1
CHANCES = tuple(1 - level for level in LEVELS)  # of exceeding each quantile
RARITIES = tuple(-math.log(chance) for chance in CHANCES)


@njit(cache=True)
def expected_miss(quantiles: Any, capacity: float) -> float:
    """The mean demand above this capacity."""
    decay = max((quantiles[LAST] - quantiles[LAST - 2]) / (RARITIES[LAST] - RARITIES[LAST - 2]), 1e-12)
    if capacity >= quantiles[LAST]:
        return float(decay * math.exp(-RARITIES[LAST] - (capacity - quantiles[LAST]) / decay))
    miss = decay * CHANCES[LAST]
    for level in range(LAST - 1, -1, -1):
        decay = (quantiles[level + 1] - quantiles[level]) / (RARITIES[level + 1] - RARITIES[level])
        if capacity > quantiles[level]:
            chance = math.exp(-RARITIES[level] - (capacity - quantiles[level]) / decay)
            return float(miss + decay * (chance - CHANCES[level + 1]))
        miss += decay * (CHANCES[level] - CHANCES[level + 1])
    return float(miss + (quantiles[0] - capacity) * (1 + CHANCES[0]) / 2)


@njit(cache=True)
def worthwhile_pods(quantiles: Floats, pod: float, price: float) -> float:
    """How many pods are each expected to be full for at least one part in `price` of the time."""
    rarity, level = math.log(price), 1
    while level < LAST and RARITIES[level] < rarity:
        level += 1
    below = level - 2 if rarity > RARITIES[LAST] else level - 1
    decay = (quantiles[level] - quantiles[below]) / (RARITIES[level] - RARITIES[below])
    count = np.ceil((quantiles[level] + decay * (rarity - RARITIES[level])) / pod)
    use = expected_miss(quantiles, (count - 1) * pod) - expected_miss(quantiles, count * pod)
    return float(max(1.0, np.ceil(quantiles[MEDIAN] / pod), count - (price * use < pod)))
