"""How well each method has forecast a service. Each forecast was made before its outcome was seen."""

import math
from collections.abc import Mapping

import numpy as np

from controlplane.contracts.forecast import LEVELS, Accuracy
from controlplane.prediction.history import DAY, HOUR, Floats
from controlplane.prediction.naive import NOW, YESTERDAY
from controlplane.prediction.tails import HIGH, LOW, MEDIAN
from controlplane.prediction.track import Tracker

NETWORK = "network"
SIZING = slice(MEDIAN + 1, HIGH + 1)  # the levels that are judged; rarer ones would be judged by luck
LOSS_MEMORY = DAY
CLEAR_WIN = 0.95  # a naive forecast takes over below this share of the network's loss
_LEVELS = np.array(LEVELS)


class Scores:
    def __init__(self) -> None:
        self.samples = 0
        self.best = NETWORK
        self.tracker = Tracker()  # of the method that was in use
        self._losses: dict[str, float] = {}
        self._loss_weight = 0.0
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
        for method, (fresh, _) in forecasts.items():
            excess = outcomes[:, None] - fresh[:, SIZING]
            loss = np.maximum(excess * (_LEVELS / (1 - _LEVELS))[SIZING], -excess).mean(axis=1).sum()
            self._losses[method] = fade * self._losses[method] + float(loss)
        self._loss_weight = fade * self._loss_weight + count
        self.tracker.add(outcomes, *forecasts.get(self.best, forecasts[NETWORK]), float(pod_capacity))
        self._choose_best()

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

    def _choose_best(self) -> None:
        if self._loss_weight >= 2 * HOUR:
            leader = min(self._losses, key=self._losses.__getitem__)
            margin = CLEAR_WIN if self.best == NETWORK else 1.0
            self.best = leader if self._losses[leader] < margin * self._losses[NETWORK] else NETWORK
        elif self.best not in self._losses:
            self.best = NETWORK
