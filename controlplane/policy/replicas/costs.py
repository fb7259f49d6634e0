"""What a replica count should cost: its pods, plus the demand that it misses at the price of failure."""

from numba import njit

from controlplane.contracts.forecast import Quantiles
from controlplane.prediction.tails import expected_miss

# A new pod misses the start of the minute that it is ordered for, so it is worth less than one that runs.
NEW_POD_WORTH = 0.38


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
