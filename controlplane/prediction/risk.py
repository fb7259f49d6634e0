"""The chances of overload, of an out-of-memory kill and of a node's failure, and how well they held.

Each risk has a sign that is graded: how likely the forecast makes overload, how full memory will be, how
strained a node is. A grade starts with an assumed chance, which gives way to what this cluster shows.
"""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from controlplane.contracts.entities import Node, Service
from controlplane.contracts.forecast import LEVELS, Forecast, RiskBin, RiskCalibration

WINDOW = 300.0  # of the memory and node risks. Overload looks one start-up time ahead
ASSUMED_WINDOWS = 20  # the weight of an assumed chance
TREND_SPAN = 120.0

MEMORY_GRADES, OOM_CHANCES = (0.7, 0.85, 0.95, 1.0, 1.1), (0.001, 0.01, 0.05, 0.25, 0.6, 0.9)
NODE_CHANCES = (0.0005, 0.005, 0.05, 0.6)  # calm, nearly full, failed within the hour, reporting pressure


@dataclass(slots=True)
class Bet:
    grade: int
    chance: float
    until: float


class Odds:
    """One kind of risk. A subject has one open bet at a time, so the counted windows never overlap."""

    def __init__(self, name: str, assumed: Sequence[float]) -> None:
        self.name = name
        self.chances = list(assumed)  # by grade
        self._assumed = assumed
        self._bets: dict[str, Bet] = {}
        self._windows, self._events = [0] * len(assumed), [0] * len(assumed)
        self._predicted = [0.0] * len(assumed)
        self._squared_error = 0.0

    def judge(
        self, subject: str, grade: int | None, happened: bool, now: float, window: float
    ) -> float | None:
        """Settle the subject's bet if its outcome is known, and give the present chance."""
        bet = self._bets.get(subject)
        if bet and (happened or now >= bet.until):
            if now < bet.until + window:  # or we were not watching
                self._settle(bet, happened)
            del self._bets[subject]
            bet = None
        if grade is None:
            return None
        if bet is None:
            self._bets[subject] = Bet(grade, self.chances[grade], now + window)
        return self.chances[grade]

    def forget(self, subject: str) -> None:
        self._bets.pop(subject, None)

    def calibration(self) -> RiskCalibration | None:
        if not (samples := sum(self._windows)):
            return None
        base_rate = sum(self._events) / samples
        bins = (
            RiskBin(samples=windows, predicted=predicted / windows, observed=events / windows)
            for windows, predicted, events in zip(self._windows, self._predicted, self._events, strict=True)
            if windows
        )
        return RiskCalibration(
            risk=self.name,
            samples=samples,
            base_rate=base_rate,
            brier=self._squared_error / samples,
            base_brier=base_rate * (1 - base_rate),
            bins=tuple(sorted(bins, key=lambda one: one.predicted)),
        )

    def _settle(self, bet: Bet, happened: bool) -> None:
        grade = bet.grade
        self._windows[grade] += 1
        self._events[grade] += happened
        self._predicted[grade] += bet.chance
        self._squared_error += (bet.chance - happened) ** 2
        assumed_events = ASSUMED_WINDOWS * self._assumed[grade]
        self.chances[grade] = (self._events[grade] + assumed_events) / (
            self._windows[grade] + ASSUMED_WINDOWS
        )


class OverloadRisk:
    def __init__(self) -> None:
        # Capacity lies below the lowest quantile, between two of them, or above the highest.
        self.odds = Odds("overload", (0.95, *(1 - np.convolve(LEVELS, (0.5, 0.5), "valid")).tolist(), 0.0003))

    def judge(self, service: Service, forecast: Forecast | None, now: float) -> float | None:
        usage, capacity = service.measured(now), service.ready * service.pod_capacity
        if forecast is None or usage is None:
            self.odds.forget(service.name)
            return None
        overloaded = usage.saturated or (usage.demand or 0.0) > capacity
        grade = bisect(forecast.quantiles, capacity)
        return self.odds.judge(service.name, grade, overloaded, now, max(60.0, service.startup))


@dataclass(slots=True)
class MemoryTrend:
    at: float
    memory: float
    killed_at: float
    slopes: tuple[float, float] = (0.0, 0.0)  # bytes a second, over the last two spans


class OomRisk:
    def __init__(self) -> None:
        self.odds = Odds("oom", OOM_CHANCES)
        self._trends: dict[str, MemoryTrend] = {}

    def judge(self, service: Service, now: float) -> float | None:
        usage, limit = service.usage, service.memory_limit or service.memory
        trend, killed_at = self._trends.get(service.name), service.oom.at if service.oom else -math.inf
        killed = trend is not None and killed_at > trend.killed_at
        if trend:
            trend.killed_at = killed_at
        if usage is None or usage.memory is None or not limit or now - usage.at > WINDOW:
            return self.odds.judge(service.name, None, killed, now, WINDOW) if trend else None
        if trend is None:
            trend = self._trends[service.name] = MemoryTrend(usage.at, usage.memory, killed_at)
        elif usage.at - trend.at >= TREND_SPAN:
            trend.slopes = (trend.slopes[1], (usage.memory - trend.memory) / (usage.at - trend.at))
            trend.at, trend.memory = usage.at, usage.memory
        # A leak rises in both spans. A step up rises in one.
        fullness = (usage.memory + max(0.0, min(trend.slopes)) * WINDOW) / limit
        return self.odds.judge(service.name, bisect(MEMORY_GRADES, fullness), killed, now, WINDOW)

    def forget(self, name: str) -> None:
        self._trends.pop(name, None)
        self.odds.forget(name)


class NodeRisk:
    def __init__(self) -> None:
        self.odds = Odds("node_failure", NODE_CHANCES)
        self._down_at: dict[str, float] = {}

    def judge(self, node: Node, now: float) -> float | None:
        if not node.ready:
            self._down_at[node.name] = now
            return self.odds.judge(node.name, None, True, now, WINDOW)
        full = (node.memory_used or 0.0) > 0.95 * node.memory or (node.cpu_used or 0.0) > 0.98 * node.cpu
        shaky = now - self._down_at.get(node.name, -math.inf) < 3600
        return self.odds.judge(
            node.name, 3 if node.pressure else 2 if shaky else int(full), False, now, WINDOW
        )

    def forget(self, name: str) -> None:
        self._down_at.pop(name, None)
        self.odds.forget(name)
