"""What a replica count is expected to cost: its pods, plus the demand that it misses at the price of failure.

The chance of exceeding a capacity falls exponentially from one quantile to the next.
"""

import math

import numpy as np
from numba import njit

from controlplane.contracts.forecast import LEVELS, Quantiles

CHANCES = tuple(1 - level for level in LEVELS)  # of exceeding each quantile
RARITIES = tuple(-math.log(chance) for chance in CHANCES)
LAST = len(LEVELS) - 1
# A new pod misses the start of the minute that it is ordered for, so it is worth less than one that runs.
NEW_POD_WORTH = 0.75


@njit(cache=True)
def expected_miss(quantiles: Quantiles, capacity: float) -> float:
    """The mean demand above this capacity."""
    decay = max((quantiles[LAST] - quantiles[LAST - 2]) / (RARITIES[LAST] - RARITIES[LAST - 2]), 1e-12)
    if capacity >= quantiles[LAST]:
        return decay * math.exp(-RARITIES[LAST] - (capacity - quantiles[LAST]) / decay)
    miss = decay * CHANCES[LAST]
    for level in range(LAST - 1, -1, -1):
        decay = (quantiles[level + 1] - quantiles[level]) / (RARITIES[level + 1] - RARITIES[level])
        if capacity > quantiles[level]:
            chance = math.exp(-RARITIES[level] - (capacity - quantiles[level]) / decay)
            return miss + decay * (chance - CHANCES[level + 1])
        miss += decay * (CHANCES[level] - CHANCES[level + 1])
    return miss + (quantiles[0] - capacity) * (1 + CHANCES[0]) / 2


@njit(cache=True)
def cheapest(
    soon: Quantiles,
    later: Quantiles,
    pod: float,
    price: float,
    foresight: float,
    replicas: int,
    least: int,
    most: int,
) -> tuple[int, float]:
    """The best count within the bounds, and the pods' worth that it saves now against the present count."""
    held = expected_miss(soon, replicas * pod)

    def cost_now(count: int) -> float:
        miss = expected_miss(soon, count * pod)
        return count + price * (NEW_POD_WORTH * miss + (1 - NEW_POD_WORTH) * max(miss, held)) / pod

    def cost(count: int) -> float:
        return cost_now(count) + foresight * (count + price * expected_miss(later, count * pod) / pod)

    while least < most:  # the cost is convex
        middle = (least + most) // 2
        if cost(middle + 1) < cost(middle):
            least = middle + 1
        else:
            most = middle
    return least, replicas + price * held / pod - cost_now(least)


@njit(cache=True)
def price_for(shortfalls: Quantiles, share: float) -> float:
    """The price at which this share of demand was missed lately.

    A pod pays for itself when the chance of needing it is one over the price, so each level is a price.
    """
    rarities = np.array(RARITIES)
    smallness = -np.log(np.array(shortfalls) + 1e-9 * np.array(CHANCES))
    wanted = -math.log(share)
    return math.exp(np.interp(wanted, smallness, rarities) + max(0.0, wanted - smallness[LAST]))
