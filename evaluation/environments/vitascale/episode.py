"""One episode of VitaScale, in process.

`step` is the inner loop of anyone's training, so it compares where it could call `min` or `max`, and looks
up the roundings that repeat.
"""

from collections.abc import Callable
from functools import lru_cache
from math import ceil
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from controlplane.contracts.errors import InputError
from evaluation.environments.vitascale.graders import SCALING, Row, grade
from evaluation.environments.vitascale.tracks import (
    FEWEST,
    FIRST_FLEET,
    INSTANCE_CAPACITY,
    INSTANCE_COST,
    MOST,
    STEPS,
    find_track,
    script,
)

ActionType = Literal["scale_up", "scale_down", "do_nothing", "migrate_load"]
LARGEST_ACTION = 20
_ACTION_TYPES = frozenset((*SCALING, "do_nothing", "migrate_load"))
_LOSSES = {"node_down": 1, "cascade_failure": 2}
_round4 = lru_cache(maxsize=1024)(lambda value: round(value, 4))


class Action(Struct, frozen=True):
    action_type: ActionType
    num_instances: Annotated[int, Meta(ge=0, le=LARGEST_ACTION)] = 0

    def __post_init__(self) -> None:
        count = self.num_instances
        if self.action_type not in _ACTION_TYPES or not 0 <= count <= LARGEST_ACTION or count % 1:
            raise InputError(
                f"an action is one of {', '.join(sorted(_ACTION_TYPES))} with 0 to {LARGEST_ACTION} instances"
            )


class Observation(Struct, frozen=True, gc=False, omit_defaults=True):
    timestamp: int
    current_load: float
    cpu_util: float
    memory_util: float
    instance_count: int
    cost_so_far: float
    sla_violation_minutes: int
    recent_events: tuple[str, ...]
    difficulty_level: int
    pending_requests: float
    avg_response_time_ms: float
    starting_instances: int | None = None  # of `instance_count`; only day tracks have a start-up delay


class Episode:
    def __init__(self, task: str = "easy_bench", seed: int | None = None) -> None:
        """A bench track is the same for every seed."""
        self.task, self.track = task, find_track(task)
        self.seed = seed if seed is not None and self.track.full_day else self.track.seed
        self._steps, self._shown = script(task, self.seed)
        self.history: list[Row] = []
        self.total_reward = 0.0
        self._fleet = FIRST_FLEET
        self._starting: list[int] = []  # the step from which each new instance serves, oldest first
        self._backlog = self._cost = 0.0
        self._violations = 0
        self._recent: tuple[str, ...] = ()
        self.observation = self._observe(0)

    @property
    def done(self) -> bool:
        return len(self.history) >= STEPS

    @property
    def score(self) -> float | None:
        return grade(self.track.level, self.history, self.observation.cost_so_far) if self.done else None

    def step(self, action: Action) -> tuple[Observation, float, bool, dict[str, Any]]:
        now, kind = len(self.history), action.action_type
        if now >= STEPS:
            raise InputError("the episode is over: reset to start another")
        if kind != "do_nothing":
            self._act(kind, action.num_instances or 1, now)
        load, logged, event, curriculum = self._steps[now]
        if self._starting:
            self._starting = [serves for serves in self._starting if serves > now]
        if event:
            self._lose(_LOSSES.get(event, 0))
        fleet = self._fleet
        capacity = (fleet - len(self._starting)) * INSTANCE_CAPACITY
        violated = load > capacity
        if violated:
            self._violations += 1
            self._backlog += load - capacity
            reward = 0.10 - 0.40 * min(1, (load - capacity) / capacity)
        else:
            if self._backlog:
                self._backlog = max(0.0, self._backlog - (capacity - load) * 0.3)
            reward = 0.10 + 0.25
        needed = ceil(load / INSTANCE_CAPACITY)
        if (spare := fleet - (needed if needed > FEWEST else FEWEST) - 2) > 0:
            reward -= 0.03 * spare
        if kind in SCALING:
            reward -= 0.05
        if event and not violated:
            reward += 0.15
        if curriculum and fleet <= 10:
            reward += 0.10
        cost = fleet * INSTANCE_COST * (2 if event == "price_spike" else 1)
        self._cost += cost
        self.total_reward += reward
        reward = _round4(reward)
        sent = action.num_instances
        return self._conclude(
            Row(now, kind, sent, fleet, logged, _round4(cost), violated, event, reward, curriculum)
        )

    def _conclude(self, row: Row) -> tuple[Observation, float, bool, dict[str, Any]]:
        self.history.append(row)
        step = row.step + 1
        if row.failure or self._recent:
            self._recent = tuple(past.failure for past in self.history[-5:] if past.failure)
        self.observation = self._observe(step)
        breakdown = {
            "total": row.reward,
            "sla_violated": row.sla_violated,
            "failure": row.failure,
            "in_curriculum": row.curriculum,
        }
        info: dict[str, Any] = {"step": step, "reward_breakdown": breakdown}
        if step == STEPS:
            info |= {"final_score": self.score, "grader_task": self.task}
        return self.observation, row.reward, step == STEPS, info

    def _act(self, kind: str, count: int, now: int) -> None:
        if kind == "scale_up":
            added = min(count, MOST - self._fleet)
            self._fleet += added
            if self.track.startup:
                self._starting += [now + self.track.startup] * added
        elif kind == "scale_down":
            removed = min(count, self._fleet - FEWEST)
            self._fleet -= removed
            del self._starting[max(0, len(self._starting) - removed) :]  # the newest go first
        else:
            self._backlog = max(0.0, self._backlog - self._fleet * 50)

    def _lose(self, count: int) -> None:
        """A failure takes instances that serve, and leaves the fewest that a fleet may have."""
        self._fleet -= min(count, self._fleet - len(self._starting) - FEWEST)

    def _observe(self, step: int) -> Observation:
        (load, shown), starting, backlog = self._shown[step], len(self._starting), self._backlog
        busy = load / ((self._fleet - starting) * INSTANCE_CAPACITY)
        if busy > 0.99:
            busy = 0.99
        return Observation(
            step,
            shown,
            round(busy, 3),
            round(busy * 0.82, 3),
            self._fleet,
            round(self._cost, 2),
            self._violations,
            self._recent,
            self.track.level,
            backlog and round(backlog, 1),
            round(20 + 180 * busy**3 + backlog / 100, 1),
            starting if self.track.full_day else None,
        )


Agent = Callable[[Observation], Action]


def play(episode: Episode, agent: Agent) -> Episode:
    while not episode.done:
        episode.step(agent(episode.observation))
    return episode
