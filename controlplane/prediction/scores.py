"""The track record of a service's forecasts. Each was made before the network had seen its outcome."""

import math
from collections.abc import Mapping

import numpy as np

from controlplane.contracts.forecast import LEVELS, Accuracy, Quantiles
from controlplane.prediction.history import DAY, HOUR, Floats
from controlplane.prediction.naive import NOW, YESTERDAY
from controlplane.prediction.tails import HIGH, LOW, MEDIAN, missed_by_level

NETWORK = "network"
SIZING = slice(MEDIAN + 1, HIGH + 1)  # the levels that are judged; rarer ones would be judged by luck
LOSS_MEMORY, SHORTFALL_MEMORY = DAY, 7 * DAY
CLEAR_WIN = 0.95  # a naive forecast takes over below this share of the network's loss
LATE_SHARE = 0.25  # of a slot is served by pods that were ordered on the forecast before
_LEVELS = np.array(LEVELS)
# Until there is a record: a miss is a tenth of demand, and as frequent as its level says.
ASSUMED_SHORTFALLS, ASSUMED_SLOTS = 0.1 * (1 - _LEVELS), 2 * HOUR


class Scores:
    def __init__(self) -> None:
        self.samples = 0
        self.best = NETWORK
        self.shortfalls: Quantiles = ()
        self.typical = 0.0
        self._losses: dict[str, float] = {}
        self._missed = np.zeros(len(LEVELS))  # by the method that was in use
        self._offered = self._weight = self._loss_weight = 0.0
        self._errors: dict[str, float] = {}
        self._compared = self._below = self._above = 0

    def add(
        self,
        outcomes: Floats,
        forecasts: Mapping[str, tuple[Floats, Floats]],
        guesses: Mapping[str, Floats],
        pod_capacity: float,
    ) -> None:
        """`forecasts` has, by method, the quantiles from one horizon before and from a slot before that."""
        count = len(outcomes)
        self.samples += count
        self._count_errors(outcomes, forecasts[NETWORK][0], guesses)
        if forecasts.keys() != self._losses.keys():  # methods are compared over the same slots only
            self._losses, self._loss_weight = dict.fromkeys(forecasts, 0.0), 0.0
        fade = math.exp(-count / LOSS_MEMORY)
        # The network's first days say little of how it does now, so a young record forgets sooner.
        slow_fade = math.exp(-count / min(SHORTFALL_MEMORY, self.samples / 2 + HOUR))
        for method, (fresh, _) in forecasts.items():
            excess = outcomes[:, None] - fresh[:, SIZING]
            loss = np.maximum(excess * (_LEVELS / (1 - _LEVELS))[SIZING], -excess).mean(axis=1).sum()
            self._losses[method] = fade * self._losses[method] + float(loss)
        used = forecasts.get(self.best, forecasts[NETWORK])
        timely, late = (missed_by_level(outcomes, quantiles, float(pod_capacity)) for quantiles in used)
        self._missed = slow_fade * self._missed + (1 - LATE_SHARE) * timely + LATE_SHARE * late
        self._loss_weight = fade * self._loss_weight + count
        self._offered = slow_fade * self._offered + float(outcomes.sum())
        self._weight = slow_fade * self._weight + count
        self._conclude()

    def accuracy(self) -> Accuracy | None:
        if not self.samples:
            return None
        errors = {method: total / self._compared for method, total in self._errors.items()}
        return Accuracy(
            samples=self._compared,
            model=errors[NETWORK],
            same_as_now=errors[NOW],
            same_as_yesterday=errors.get(YESTERDAY),
            below_low=self._below / self._compared,
            above_high=self._above / self._compared,
            sizing_losses=self.losses(),
        )

    def losses(self) -> dict[str, float]:
        return {method: total / self._loss_weight for method, total in self._losses.items()}

    def _count_errors(self, outcomes: Floats, quantiles: Floats, guesses: Mapping[str, Floats]) -> None:
        guesses = {NETWORK: quantiles[:, MEDIAN], **guesses}
        if guesses.keys() != self._errors.keys():
            self._errors = dict.fromkeys(guesses, 0.0)
            self._compared = self._below = self._above = 0
        for method, guessed in guesses.items():
            self._errors[method] += float(np.abs(outcomes - guessed).sum())
        self._compared += len(outcomes)
        self._below += int((outcomes < quantiles[:, LOW]).sum())
        self._above += int((outcomes > quantiles[:, HIGH]).sum())

    def _conclude(self) -> None:
        if self._loss_weight >= 2 * HOUR:
            leader = min(self._losses, key=self._losses.__getitem__)
            margin = CLEAR_WIN if self.best == NETWORK else 1.0
            self.best = leader if self._losses[leader] < margin * self._losses[NETWORK] else NETWORK
        elif self.best not in self._losses:
            self.best = NETWORK
        self.typical = self._offered / self._weight
        if self.typical:
            assumed = ASSUMED_SLOTS * math.exp(-2 * self.samples / DAY)
            shares = self._missed / self.typical + assumed * ASSUMED_SHORTFALLS
            self.shortfalls = tuple((shares / (self._weight + assumed)).tolist())
