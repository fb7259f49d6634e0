"""From one service's measurements to its forecast."""

import hashlib
import math
from collections import deque
from statistics import median

import numpy as np

from controlplane.contracts.durations import format_duration
from controlplane.contracts.entities import Service, Usage
from controlplane.contracts.forecast import Forecast, ModelReport, Quantiles
from controlplane.prediction.features import AROUND, FARTHEST
from controlplane.prediction.history import DAY, SLOT, WEEK, History
from controlplane.prediction.learner import Learner
from controlplane.prediction.naive import YESTERDAY
from controlplane.prediction.network import Network
from controlplane.prediction.periods import correlation_at
from controlplane.prediction.prior import provenance_of
from controlplane.prediction.scores import NETWORK
from controlplane.prediction.tails import HIGH, LOW, MEDIAN

REACTIVE = "reactive"
FIRST_SLOTS = 10  # until then, the forecast is their peak with fixed margins
MARGINS = np.array((0.9, 1.0, 1.04, 1.08, 1.12, 1.17, 1.22, 1.28, 1.35, 1.45))
# Late in a slot, the horizon reaches one more. Some of its spread is settled before most of it is served.
UNSETTLED = 0.85
BEYOND_SATURATION = 1.25  # what we take demand to have been, where only a lower bound was seen


class DemandModel:
    def __init__(
        self, service: Service, history: History, learner: Learner | None, refusal: str = ""
    ) -> None:
        self.service = service  # as last seen
        self.history = history
        self.learner = learner
        self.refusal = refusal
        self._forecast: Forecast | None = None
        # The slots from the newest one to that in which a pod first serves, if ordered as a slot opens.
        self.ahead = min(FARTHEST, max(1, math.ceil(service.startup / SLOT)))
        self._shown = (0, 0)  # the slot and the horizon of the forecast
        self._quantiles: list[list[float]] = []  # empty once a measurement has outdated them
        self._method = self._note = ""
        self._measured_at = -math.inf
        self._first = self._peak = float(history.values[-1]) if len(history) else 0.0
        self._lifts: deque[float] = deque([0.0], 9)
        self._lift = 0.0  # by how much a slot's peak usually exceeds its first measurement

    @classmethod
    def start(
        cls, service: Service, history: History, prior: Network | None, refusal: str, seed: int
    ) -> DemandModel:
        learner = Learner(history, prior, np.random.default_rng(seed)) if prior else None
        return cls(service, history, learner, refusal)

    def measure(self, usage: Usage) -> None:
        if usage.demand is None or usage.at <= self._measured_at or not 0 <= usage.demand < math.inf:
            return
        history, demand = self.history, usage.demand * (BEYOND_SATURATION if usage.saturated else 1)
        self._measured_at, slot = usage.at, history.slot_ending(usage.at)
        if usage.doubted and len(history):  # it may be too low, so it can only raise what we believe
            demand = max(demand, self._peak)
        if slot > history.newest or not len(history):
            if len(history):
                history.revise(self._peak)
                self._lifts.append(self._peak - self._first)
                self._lift = median(self._lifts)
            self._first = self._peak = demand
            history.extend(slot, (demand + self._lift,))
            self._quantiles = []
        elif slot == history.newest and demand > self._peak:
            self._peak = demand
            if demand > self._first + self._lift:
                history.revise(demand)
                self._quantiles = []

    def forecast(self, now: float) -> Forecast | None:
        history = self.history
        if not len(history):
            return None
        reach = (now + self.service.startup - history.end_of(history.newest)) / SLOT
        ahead = min(FARTHEST, max(1, int(reach + 1e-6) + 1))
        if self._quantiles and self._shown == (history.newest, ahead):
            return self._forecast
        if self._shown[0] != history.newest:
            self.ahead = ahead
        if ahead > len(self._quantiles):
            self._quantiles = self._look_ahead(ahead)
        self._shown = (history.newest, ahead)
        rows = self._quantiles[:ahead]
        if ahead > self.ahead:
            middle = rows[-1][MEDIAN]
            rows[-1] = [middle + UNSETTLED * (value - middle) for value in rows[-1]]
        busiest: Quantiles = tuple(rows[0] if ahead == 1 else map(max, *rows, strict=True))
        self._forecast = Forecast(
            at=self._measured_at,
            low=busiest[LOW],
            median=busiest[MEDIAN],
            high=busiest[HIGH],
            model=self._method,
            note=self._note,
            quantiles=busiest,
            later=tuple(self._quantiles[-1]),
            record=self.learner.scores.tracker.record if self.learner else None,
        )
        return self._forecast

    def report(self) -> ModelReport:
        history, learner = self.history, self.learner
        end = history.end_of(history.newest) if len(history) else None
        start = None if end is None else end - SLOT * len(history)
        digest = hashlib.sha256(
            np.where(history.known, history.values, -1).astype("<f4").tobytes()
        ).hexdigest()
        periods = [learner.timer] if learner and learner.timer else []
        daily, weekly = (correlation_at(history.values, lag) for lag in (DAY, WEEK))
        periods += [DAY] * (daily > 0.5) + [WEEK] * (weekly > max(0.5, daily + 0.02))
        method, note = self._choose()
        return ModelReport(
            service=self.service.name,
            model=method,
            note=note,
            periods=tuple(SLOT * period for period in periods),
            provenance=provenance_of(digest, start, end, SLOT * self.ahead),
            accuracy=learner.scores.accuracy() if learner else None,
        )

    def _look_ahead(self, ahead: int) -> list[list[float]]:
        """Quantiles for each slot up to one past the horizon."""
        self._method, self._note = self._choose()
        values, learner = self.history.values, self.learner
        aheads = np.minimum(np.arange(1, ahead + 2), FARTHEST)
        origins = np.full(len(aheads), len(values) - 1)
        if learner is None or self._method == REACTIVE:
            quantiles = np.tile(values[-FIRST_SLOTS:].max() * MARGINS, (len(aheads), 1))
        elif self._method == NETWORK:
            quantiles = learner.quantiles(values, origins, aheads, self.service.pod_capacity)
        else:
            quantiles = learner.naive.quantiles(self._method, values, origins, aheads)
            if self._method == YESTERDAY:  # today may turn out busier before the next lesson notices
                quantiles += max(0.0, values[-1] - values[-1 - DAY] - learner.naive.errors[YESTERDAY][HIGH])
        return quantiles.tolist()  # type: ignore[no-any-return]

    def _choose(self) -> tuple[str, str]:
        """The method to use, and what an operator should know about it."""
        learner, age = self.learner, len(self.history)
        if learner is None:
            return REACTIVE, self.refusal
        method = REACTIVE if age < FIRST_SLOTS else learner.scores.best
        if method == YESTERDAY and age <= DAY:
            method = NETWORK
        notes = [self.refusal] if self.refusal else []
        if method not in (REACTIVE, NETWORK):
            losses = learner.scores.losses()
            notes.append(
                f"The network is set aside while it loses to '{method}': "
                f"its sizing loss is {losses[NETWORK]:.3g} against {losses[method]:.3g}."
            )
        if age <= DAY + AROUND:
            missing = format_duration(SLOT * (DAY + AROUND + 1 - age))
            notes.append(f"Sizing reacts to recent demand; a daily pattern needs {missing} more history.")
        if self.service.startup >= FARTHEST * SLOT:
            notes.append(f"Forecasts reach {format_duration(FARTHEST * SLOT)} ahead, less than a start-up.")
        return method, " ".join(notes)
