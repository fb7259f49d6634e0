from datetime import UTC, datetime

import numpy as np

from controlplane.simulation.traffic import shop_traffic


def write_traffic(path, days):
    """A generated `timestamp,requests` file."""
    trace = shop_traffic(1_767_571_200.0, days, np.random.default_rng(0))
    rows = (
        f"{datetime.fromtimestamp(trace.start + 60 * row, UTC):%Y-%m-%dT%H:%M:%SZ},{round(60 * rate)}"
        for row, rate in enumerate(trace.rates)
    )
    path.write_text("\n".join(["timestamp,requests", *rows]) + "\n")
    return path
