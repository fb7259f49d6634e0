"""Generated traffic, for the demonstration. It is always labelled synthetic."""

import numpy as np

from controlplane.contracts.durations import DAY, HOUR, MINUTE
from controlplane.contracts.trace import Trace


def shop_traffic(start: float, days: float, random: np.random.Generator, peak: float = 900.0) -> Trace:
    """A web shop: lunch and evening peaks, drifting noise, an hourly batch client, and unannounced sales."""
    at = start + MINUTE * np.arange(int(days * DAY / MINUTE))
    hour = at % DAY / HOUR
    shape = 0.12 + 0.55 * np.exp(-(((hour - 12.5) / 3.2) ** 2)) + 0.8 * np.exp(-(((hour - 19.5) / 2.2) ** 2))
    fading = np.exp(-np.arange(90) / 20)
    drift = np.convolve(random.normal(0, 0.015, len(at)), fading)[: len(at)]
    sales = np.zeros(len(at))
    sales[random.integers(len(at), size=max(1, int(days)))] = random.uniform(0.02, 0.05, max(1, int(days)))
    crowds = np.convolve(sales, np.arange(90) * np.exp(1 - np.arange(90) / 8))[: len(at)]
    batch = 0.15 * (at % HOUR < 4 * MINUTE)
    counts = random.poisson(peak * MINUTE * (shape * np.exp(drift) + crowds + batch))
    note = "Generated traffic of a made-up web shop, one row a minute."
    return Trace("demo-shop", start, MINUTE, counts / MINUTE, (note,), synthetic=True)
