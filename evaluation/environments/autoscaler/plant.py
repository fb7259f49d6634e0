"""What the environment steers: one service behind the ordinary control cycle, with the agent as role D."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from controlplane.contracts.backend import Backend
from controlplane.contracts.cycles import Cycle
from controlplane.contracts.durations import DAY, HOUR
from controlplane.contracts.entities import Node, Service
from controlplane.contracts.journal import WriteState
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Hold, Opinion
from controlplane.contracts.replay import ReplaySettings
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.contracts.trace import Trace
from controlplane.execution.controller import Controller
from controlplane.policy.board import Board
from controlplane.policy.replicas import Plan
from controlplane.policy.roles.scaling import scale
from controlplane.policy.situation import Situation
from controlplane.prediction.predictor import Predictor
from controlplane.simulation.replay import TICK, ReplayBackend
from evaluation.replay.staging import set_stage

FIRST_SIZE = (0.8, 2.5)  # times what the load needs, so that episodes begin both short and oversized


class Wish(NamedTuple):
    change: int
    fewest: int
    most: int


class Steering:
    """Role D for one service, and the cycle's recorder. It proposes a wish once, and nothing of its own."""

    role = Role.SIZING

    def __init__(self, service: str) -> None:
        self.service = service
        self.wish: Wish | None = None
        self.refusal: str | None = None  # why the last wish was not carried out

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        return (self.service,)

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        wish, self.wish = self.wish, None
        if wish is None or (service := situation.snapshot.services.get(subject)) is None:
            return ()
        room = wish.most - service.replicas if wish.change > 0 else service.replicas - wish.fewest
        if room <= 0:
            self.refusal = f"The count stays within {wish.fewest} to {wish.most}."
            return ()
        wanted = service.replicas + max(-room, min(room, wish.change))
        answer = scale(situation, service, Plan(wanted, "A learning agent chose this count."))
        self.refusal = answer.reason if isinstance(answer, Hold) else None
        return (answer,)

    def cycle(self, cycle: Cycle) -> None:
        if cycle.entry is None:
            self.refusal = cycle.verdicts[-1].reason if cycle.verdicts else self.refusal
        elif cycle.entry.state is not WriteState.VERIFIED:
            self.refusal = f"The write is {cycle.entry.state}. {cycle.entry.steps[-1].detail}"

    def tick(self, situation: Situation, board: Board) -> None:
        """Only cycles are of interest."""

    def controller(self, backend: Backend, may_write: bool, **options: Any) -> Controller:
        return Controller(
            backend, [self], may_write=may_write, predictor=NoForecasts(), recorders=[self], **options
        )


class NoForecasts(Predictor):
    def observe(self, snapshot: Snapshot, changed: Changes) -> None:
        """An agent has only its nine observations."""


class Sight(NamedTuple):
    at: float
    service: Service
    nodes: Collection[Node] = ()


class Plant(ABC):
    steering: Steering

    @abstractmethod
    def begin(self, generator: np.random.Generator, options: Mapping[str, Any]) -> Sight:
        """Make ready for an episode."""

    @abstractmethod
    def control(self) -> None:
        """Run the cycle once, so that it hears the steering's wish."""

    @abstractmethod
    def wait(self, seconds: float) -> Sight: ...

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

    def begin(self, generator: np.random.Generator, options: Mapping[str, Any]) -> Sight:
        stage, first, ids = self.stage, int(generator.choice(self._starts)), count()
        rates = np.full(self._ticks, np.nan)  # the end of the trace looks like a gap
        stretch = stage.rates[first : first + self._ticks]
        rates[: len(stretch)] = stretch
        need = stretch[0] / stage.pod_rps
        size = options.get("replicas") or math.ceil(need * generator.uniform(*FIRST_SIZE))
        initial = min(stage.max_replicas, max(stage.min_replicas, size))
        self._backend = ReplayBackend(
            replace(stage, start=stage.start + first * TICK, rates=rates, initial=initial)
        )
        self._controller = self.steering.controller(self._backend, True, new_id=lambda: str(next(ids)))
        return self.wait(TICK)

    def control(self) -> None:
        """One cycle is enough: a replayed write is verified at once, so a tick has nothing to catch up on."""
        self._controller.step()

    def wait(self, seconds: float) -> Sight:
        backend = self._backend
        backend.advance(int(seconds // TICK))
        return Sight(backend.stage.start + TICK * backend.tick, backend.service)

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
