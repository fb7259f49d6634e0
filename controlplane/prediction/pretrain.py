"""Trains the bundled starting network: `python -m controlplane.prediction.pretrain`.

Run it after any change to the features or the network. It takes a few minutes and 4 GB of memory.
"""

import hashlib
from pathlib import Path

import numpy as np
from numpy.random import Generator

from controlplane.prediction.datasets import Examples, examples
from controlplane.prediction.features import FARTHEST, WIDTH
from controlplane.prediction.generated import generate
from controlplane.prediction.history import DAY, HOUR, Floats
from controlplane.prediction.learner import GRAIN
from controlplane.prediction.network import Network, Trainer
from controlplane.prediction.periods import USUAL_TIMER, find_timer
from controlplane.prediction.prior import BUNDLED, provenance_of, save_prior

AHEADS = (1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 11, 16, FARTHEST)
STAGES = (0, 4 * HOUR, DAY, 4 * DAY)  # the ages at which the timer is looked for
EACH = 500  # examples from one series
BATCH, PASS, RATE = 512, 200, 3e-3


def pretrain(path: Path = BUNDLED, series: int = 12_000, passes: int = 500, seed: int = 0) -> None:
    random = np.random.default_rng(seed)
    size = series * EACH
    rows, labels, stakes = (
        np.empty((size, WIDTH), np.float16),
        np.empty(size, np.float32),
        np.empty(size, np.float32),
    )
    for places in random.permutation(size).reshape(series, EACH):
        rows[places], labels[places], stakes[places] = _draw(random, generate(random))
    trainer = Trainer(Network.untrained(random), tail_care=0.5)
    for done in range(passes):
        start = random.integers(max(1, size - BATCH * PASS))
        part = slice(start, start + BATCH * PASS)
        rate = RATE * min(1, (done + 1) / 3, 1.5 * (1 - done / passes))
        trainer.train(rows[part], labels[part], stakes[part], BATCH, rate)  # type: ignore[arg-type]
    save_prior(path, trainer.network.weights, provenance_of(hashlib.sha256(labels.tobytes()).hexdigest()))


def _draw(random: Generator, values: Floats) -> Examples:
    aheads = random.choice(AHEADS, EACH)
    origins = random.integers(0, len(values) - FARTHEST, EACH)
    young, eventful = slice(EACH // 8), slice(-EACH // 6, None)
    origins[young] = np.exp(random.uniform(0, np.log(DAY), len(origins[young]))) - 1
    # A daily job is one slot in 1,440. Choosing by what came a day before shows it more often, without bias.
    jumps = np.maximum(np.diff(values[:-DAY], prepend=values[0]), 0).astype(np.float64) ** 3 + 1e-12
    targets = DAY + random.choice(len(jumps), len(origins[eventful]), p=jumps / jumps.sum())
    origins[eventful] = targets - aheads[eventful]
    stages = np.searchsorted(STAGES, origins, "right") - 1
    timers = np.array([find_timer(values[:age]) or USUAL_TIMER for age in STAGES])[stages]
    parts = [
        examples(values, origins[timers == timer], aheads[timers == timer], int(timer), GRAIN)
        for timer in np.unique(timers)
    ]
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


if __name__ == "__main__":
    pretrain()
