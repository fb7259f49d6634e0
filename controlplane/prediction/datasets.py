"""Causal examples: features from an origin and before, and a label from a slot after it."""

from typing import NamedTuple

import numpy as np

from controlplane.prediction.features import NOISE, describe, to_labels
from controlplane.prediction.history import Floats, Indices


class Examples(NamedTuple):
    rows: Floats
    labels: Floats
    stakes: Floats


def examples(values: Floats, origins: Indices, aheads: Indices, timer: int, grain: float) -> Examples:
    """To split by time, pass only the values before the split: a label beyond them is an error."""
    rows, frames = describe(values, origins, aheads, timer, grain)
    noise = frames[:, NOISE]
    stakes = np.sqrt(np.minimum(noise / noise.mean(), 20))
    return Examples(rows, to_labels(values[origins + aheads], frames), stakes)
