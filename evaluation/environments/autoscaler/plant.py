"""What the environment steers: one service behind the ordinary control cycle, with the agent as role D."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np

from controlplane.contracts.durations import DAY, HOUR
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Opinion
from controlplane.contracts.replay import ReplaySettings
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.contracts.trace import Trace
from controlplane.execution.controller import Controller
from controlplane.policy.replicas import Plan
from controlplane.policy.roles.scaling import scale
from controlplane.policy.situation import Situation
from controlplane.prediction.predictor import Predictor
from controlplane.simulation.replay import TICK, ReplayBackend
from evaluation.replay.staging import set_stage

FIRST_SIZE = (0.8, 2.5)  # times what the load needs, so that episodes begin both short and oversized


class Steering:
    """Role D for one service. It proposes a wish once, and nothing of its own."""

    role = Role.SIZING

    def __init__(self, service: str) -> None:
        self.service = service
        self.wish: int | None = None
        self.answer: Opinion | None = None  # the proposal, or why the guards allow none

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        return (self.service,)

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        wish, self.wish = self.wish, None
        if wish is None or (service := situation.snapshot.services.get(subject)) is None:
            return ()
        self.answer = scale(situation, service, Plan(wish, "A learning agent chose this count."))
        return (self.answer,)


class NoForecasts(Predictor):
    def observe(self, snapshot: Snapshot, changed: Changes) -> None:
        """An agent has only its nine observations."""


class Plant(ABC):
    steering: Steering
    controller: Controller

    @abstractmethod
    def begin(self, generator: np.random.Generator) -> None:
        """Make ready for an episode, and observe."""

    @abstractmethod
    def wait(self, seconds: float) -> None:
        """Let time pass, and observe."""

    @abstractmethod
    def close(self) -> None: ...


class SimulatedPlant(Plant):
    """Each episode replays a stretch of the trace that starts at a random moment."""

    def __init__(self, trace: Trace, settings: ReplaySettings, longest_episode: float) -> None:
        self.stage, _ = set_stage(trace, settings)
        self.steering = Steering(self.stage.name)
        self._ticks = math.ceil(longest_episode / TICK)
        known = np.flatnonzero(~np.isnan(self.stage.rates))
        early = known[known + self._ticks <= len(self.stage.rates)]
        self._starts = early if len(early) else known[:1]

    def begin(self, generator: np.random.Generator) -> None:
        stage, first, ids = self.stage, int(generator.choice(self._starts)), count()
        rates = np.full(self._ticks, np.nan)  # the end of the trace looks like a gap
        stretch = stage.rates[first : first + self._ticks]
        rates[: len(stretch)] = stretch
        size = math.ceil(stage.need[first] * generator.uniform(*FIRST_SIZE))
        initial = min(stage.max_replicas, max(stage.min_replicas, size))
        self._backend = ReplayBackend(
            replace(stage, start=stage.start + first * TICK, rates=rates, initial=initial)
        )
        self.controller = Controller(
            self._backend,
            [self.steering],
            may_write=True,
            predictor=NoForecasts(),
            new_id=lambda: str(next(ids)),
        )
        self.wait(TICK)

    def wait(self, seconds: float) -> None:
        for _ in range(int(seconds // TICK)):
            self._backend.advance()
        self.controller.tick()

    def close(self) -> None:
        """It holds nothing."""


@cache
def synthetic_trace() -> Trace:
    """Two days of a daily wave and a faster one, with noise and a dozen surges."""
    generator, seconds = np.random.default_rng(0), np.arange(0, 2 * DAY, 60)
    rates = 100 + 60 * np.sin(2 * np.pi * seconds / DAY) + 25 * np.sin(2 * np.pi * seconds / (3 * HOUR))
    for start in generator.integers(len(seconds), size=12):
        rates[start : start + 20] *= 1.5
    return Trace("synthetic", 0.0, 60.0, rates * generator.lognormal(0, 0.04, len(rates)), synthetic=True)
