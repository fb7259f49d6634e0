"""One service's own network, which learns from its history a few slots at a time.

A lesson first scores the forecasts for slots that the network has not seen, and only then trains on them.
History that is handed over at the start goes through the same lessons, oldest first.
"""

import numpy as np

from controlplane.prediction.datasets import examples
from controlplane.prediction.features import FARTHEST, describe, to_demands
from controlplane.prediction.history import DAY, HOUR, WEEK, Floats, History, Indices
from controlplane.prediction.naive import NOW, YESTERDAY, NaiveForecasts, guess
from controlplane.prediction.network import Network, Trainer
from controlplane.prediction.periods import USUAL_TIMER, find_timer
from controlplane.prediction.scores import NETWORK, Scores

LESSON = 32  # slots
STRETCH = 4  # slots past the horizon that are learnt too, for when measurements come late
GRAIN = 0.002  # pods
BATCH, STEPS, RATE, TAIL_CARE = 48, 12, 1e-3, 0.3
RECENT_SHARE = 0.2  # of examples come from the last day, so that a change is learnt soon
JITTER = 0.2  # is added to features, or the few extreme slots would be learnt by heart
SMOOTHING = 0.03  # forecasts come from a moving average of the weights, which is steadier
PRIOR_SHARE = 0.1  # the starting network keeps a say, because it has seen events that this service has not


class Learner:
    def __init__(self, history: History, prior: Network, random: np.random.Generator) -> None:
        self.history = history
        self.scores = Scores()
        self.timer: int | None = None
        self.naive = NaiveForecasts(history.values[:0], 1)
        self.studied = history.added - len(history)  # counted as `History.added` is
        self._prior = self._network = prior  # shared until the first training
        self._trainer: Trainer | None = None
        self._random = random
        self._review_at = 0

    @property
    def due(self) -> bool:
        return self.history.added - 1 - self.studied >= LESSON  # the newest slot is still filling

    def quantiles(self, values: Floats, origins: Indices, aheads: Indices, pod_capacity: float) -> Floats:
        rows, frames = describe(values, origins, aheads, self.timer or USUAL_TIMER, GRAIN * pod_capacity)
        quantiles: Floats = to_demands(self._network.activations(rows)[-1], frames)
        if self._trainer:
            quantiles += PRIOR_SHARE * (to_demands(self._prior.activations(rows)[-1], frames) - quantiles)
        return quantiles

    def study(self, ahead: int, pod_capacity: float) -> None:
        history = self.history
        start = max(0, len(history) - (history.added - self.studied))
        self.studied = history.added - len(history) + start + LESSON
        values, known = history.values[: start + LESSON], history.known[: start + LESSON]
        targets = start + np.flatnonzero(known[start:])
        if not len(targets):
            return
        if len(targets := targets[targets > ahead + LESSON // 2]):
            self._score(values, targets, ahead, pod_capacity)
        if self.studied >= self._review_at:
            self.timer, self.naive = find_timer(values), NaiveForecasts(values, ahead)
            self._review_at = self.studied + min(len(values) // 8, 6 * HOUR)
        if len(values) >= 2 * HOUR:
            self._train(values, known, ahead, pod_capacity)

    def _score(self, values: Floats, targets: Indices, ahead: int, pod_capacity: float) -> None:
        aheads = np.repeat((ahead, min(ahead + 1, FARTHEST)), len(targets))
        origins, count = np.tile(targets, 2) - aheads, len(targets)
        both = {NETWORK: self.quantiles(values, origins, aheads, pod_capacity)}
        both |= {
            method: self.naive.quantiles(method, values, origins, aheads) for method in self.naive.errors
        }
        rivals = (NOW, YESTERDAY) if targets[0] >= DAY else (NOW,)
        self.scores.add(
            values[targets],
            {method: (quantiles[:count], quantiles[count:]) for method, quantiles in both.items()},
            {method: guess(method, values, targets - ahead, ahead) for method in rivals},
            pod_capacity,
        )

    def _train(self, values: Floats, known: np.ndarray, ahead: int, pod_capacity: float) -> None:
        random, count = self._random, BATCH * STEPS
        aheads = np.minimum(
            random.choice([*range(1, ahead + 2)] * 2 + [ahead] * 2 + [ahead + STRETCH], count), FARTHEST
        )
        span, spot = len(values) - FARTHEST, random.random(count)
        ages = np.where(
            random.random(count) < RECENT_SHARE, spot**2 * min(span, DAY), spot * min(span, 2 * WEEK)
        )
        targets = len(values) - 1 - ages.astype(np.int64)
        usable = known[targets] & known[targets - aheads]
        if usable.sum() < BATCH:
            return
        chosen = np.flatnonzero(usable)[: usable.sum() // BATCH * BATCH]
        rows, labels, stakes = examples(
            values,
            (targets - aheads)[chosen],
            aheads[chosen],
            self.timer or USUAL_TIMER,
            GRAIN * pod_capacity,
        )
        rows += JITTER * (random.random(rows.shape, np.float32) - np.float32(0.5))
        if self._trainer is None:
            self._network = Network(self._network.weights.copy())
            self._trainer = Trainer(Network(self._network.weights.copy()), TAIL_CARE)
        self._trainer.train(rows, labels, stakes, BATCH, RATE * min(1, len(values) / DAY))
        self._network.weights += SMOOTHING * (self._trainer.network.weights - self._network.weights)
