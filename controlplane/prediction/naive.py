"""The plain forecasts that the network must beat. Each is a guess plus the quantiles of its errors."""

import numpy as np

from controlplane.contracts.forecast import LEVELS
from controlplane.prediction.history import DAY, HOUR, WEEK, Floats, Indices

NOW, YESTERDAY, FLOOR = "same as now", "same as yesterday", "steady level"


class NaiveForecasts:
    def __init__(self, values: Floats, ahead: int) -> None:
        self.errors: dict[str, Floats] = {}
        for method, reach in ((NOW, ahead), (YESTERDAY, DAY), (FLOOR, DAY)):
            targets = np.arange(max(reach, len(values) - WEEK), len(values))
            if len(targets) >= HOUR:
                errors = values[targets] - guess(method, values, targets - ahead, ahead)
                self.errors[method] = np.quantile(errors, LEVELS).astype(np.float32)

    def quantiles(self, method: str, values: Floats, origins: Indices, aheads: Indices | int) -> Floats:
        quantiles: Floats = np.maximum(
            0, guess(method, values, origins, aheads)[:, None] + self.errors[method]
        )
        return quantiles


def guess(method: str, values: Floats, origins: Indices, aheads: Indices | int) -> Floats:
    if method == FLOOR:
        return np.zeros(len(origins), np.float32)
    return values[origins if method == NOW else origins + aheads - DAY]
