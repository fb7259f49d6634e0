"""What a replica count should cost: its pods, plus the demand that it misses at the price of failure."""

import math

import numpy as np
from numba import njit

from controlplane.contracts.forecast import Quantiles
from controlplane.prediction.tails import CHANCES, LAST, RARITIES, expected_miss

# A new pod misses the start of the minute that it is ordered for, so it is worth less than one that runs.
NEW_POD_WORTH = 0.55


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
    held: float = expected_miss(soon, replicas * pod)

    def cost_now(count: int) -> float:
        miss: float = expected_miss(soon, count * pod)
        return count + price * (NEW_POD_WORTH * miss + (1 - NEW_POD_WORTH) * max(miss, held)) / pod

    def cost(count: int) -> float:
        miss: float = expected_miss(later, count * pod)
        return cost_now(count) + foresight * (count + price * miss / pod)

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
