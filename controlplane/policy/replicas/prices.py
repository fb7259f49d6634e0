"""Reads a track record between its prices."""

import math
from collections.abc import Sequence

from controlplane.contracts.forecast import PRICES, ByPrice

STEP = math.log(PRICES[1] / PRICES[0])
NEXT_TO_NONE = 1e-11  # stands for a shortfall of 0, which has no logarithm


def price_for(shortfalls: Sequence[float], share: float) -> float:
    """The lowest price at which no more than this share of demand was missed.

    Beyond the record's prices, the shortfall is taken to fall as the price rises.
    """
    rung = next((rung for rung, shortfall in enumerate(shortfalls) if shortfall <= share), -1)
    shortfall = max(shortfalls[rung], NEXT_TO_NONE)
    if rung <= 0:
        return PRICES[rung] * shortfall / share
    return PRICES[rung] * math.exp(
        -STEP * math.log(share / shortfall) / math.log(shortfalls[rung - 1] / shortfall)
    )


def at_price(values: ByPrice, price: float) -> float:
    place = min(max(0.0, math.log(price / PRICES[0]) / STEP), len(PRICES) - 1)
    rung = min(int(place), len(PRICES) - 2)
    return values[rung] + (place - rung) * (values[rung + 1] - values[rung])
