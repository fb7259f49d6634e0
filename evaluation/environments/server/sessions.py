"""Each environment as a server sees it: plain data in, plain data out."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar, NamedTuple
from uuid import uuid4

import msgspec
import numpy as np
from msgspec import Meta, Struct

from controlplane.contracts.errors import InputError
from controlplane.contracts.trace import Trace
from evaluation.environments import vitascale
from evaluation.environments.autoscaler import CHANGES, K8sAutoscalerEnv, Observation
from evaluation.environments.vitascale.graders import Row
from evaluation.environments.vitascale.tracks import FIRST_FLEET, STEPS

NOT_STARTED = "there is no episode yet: reset first"


class Turn(NamedTuple):
    observation: object
    reward: float | None
    done: bool
    info: dict[str, Any]


class Reset(Struct, kw_only=True):
    seed: Annotated[int, Meta(ge=0)] | None = None
    episode_id: Annotated[str, Meta(max_length=255)] | None = None


class State(Struct, kw_only=True):
    episode_id: str | None = None
    step_count: int = 0
    done: bool = True
    total_reward: float = 0.0


class Session(ABC):
    """Bad fields raise `msgspec.ValidationError`, and a call that cannot be served `InputError`."""

    name: ClassVar[str]
    description: ClassVar[str]
    tasks: ClassVar[dict[str, Any]]
    shapes: ClassVar[dict[str, type]]  # of a reset, an action, an observation and the state

    @abstractmethod
    def reset(self, fields: dict[str, Any]) -> Turn: ...

    @abstractmethod
    def step(self, fields: dict[str, Any]) -> Turn: ...

    @abstractmethod
    def state(self) -> State: ...


class VitaScaleReset(Reset, kw_only=True):
    task_id: str = "easy_bench"


class VitaScaleState(State, kw_only=True):
    task: str = ""
    step: int = 0
    max_steps: int = STEPS
    instance_count: int = FIRST_FLEET
    cost_so_far: float = 0.0
    sla_violation_minutes: int = 0
    history: list[Row] = []


class VitaScaleSession(Session):
    name = "vitascale"
    description = "Size a fleet of 2 to 30 instances through bursts and failures, for 720 steps."
    tasks = {
        task: {
            "name": task.replace("_", " ").capitalize(),
            "description": track.about
            + (", all day, with start-up delay and lag." if track.full_day else "."),
            "difficulty": track.difficulty,
            "max_steps": STEPS,
        }
        for task, track in vitascale.TRACKS.items()
    }
    shapes = {
        "reset": VitaScaleReset,
        "action": vitascale.Action,
        "observation": vitascale.Observation,
        "state": VitaScaleState,
    }
    _episode: vitascale.Episode | None = None

    def reset(self, fields: dict[str, Any]) -> Turn:
        asked = msgspec.convert(fields, VitaScaleReset, strict=False)  # a query string has only text
        episode = self._episode = vitascale.Episode(asked.task_id, asked.seed)
        self._id = asked.episode_id or str(uuid4())
        return Turn(
            episode.observation, None, False, {"task": episode.task, "difficulty": episode.track.level}
        )

    def step(self, fields: dict[str, Any]) -> Turn:
        action = msgspec.convert(fields, vitascale.Action)
        if self._episode is None:
            raise InputError(NOT_STARTED)
        return Turn(*self._episode.step(action))

    def state(self) -> State:
        if (episode := self._episode) is None:
            return VitaScaleState()
        seen = episode.observation
        return VitaScaleState(
            episode_id=self._id,
            step_count=seen.timestamp,
            done=episode.done,
            total_reward=round(episode.total_reward, 4),
            task=episode.task,
            step=seen.timestamp,
            instance_count=seen.instance_count,
            cost_so_far=seen.cost_so_far,
            sla_violation_minutes=seen.sla_violation_minutes,
            history=episode.history[-10:],
        )


Rate = Annotated[float, Meta(ge=0, le=1e9)]


class AutoscalerReset(Reset, kw_only=True):
    """A caller sends the load itself. It can name no file, stored trace or cluster."""

    rates: Annotated[list[Rate], Meta(max_length=50_000, description="Requests a second in each minute")] = []
    pod_rps: Annotated[float, Meta(ge=1e-6, le=1e9)] | None = None
    iteration: Annotated[int, Meta(ge=1, le=10_000)] = 100
    min_replicas: Annotated[int, Meta(ge=1, le=500)] = 1
    max_replicas: Annotated[int, Meta(ge=1, le=500)] = 50


class AutoscalerAction(Struct):
    action: Annotated[int, Meta(ge=0, lt=len(CHANGES), description="0 to 4 stand for -2 to +2 replicas")]


class AutoscalerObservation(Struct):
    __annotations__ = dict.fromkeys(Observation._fields, float)


class AutoscalerSession(Session):
    name = "k8s-autoscaler"
    description = "Change a simulated service's replicas by -2 to +2 each minute, for the seven-part reward."
    tasks = {"default": {"name": "Default", "description": "Synthetic load, or your own.", "max_steps": 100}}
    shapes = {
        "reset": AutoscalerReset,
        "action": AutoscalerAction,
        "observation": AutoscalerObservation,
        "state": State,
    }

    def __init__(self) -> None:
        self._env: K8sAutoscalerEnv | None = None
        self._state = State()

    def reset(self, fields: dict[str, Any]) -> Turn:
        asked = msgspec.convert(fields, AutoscalerReset, strict=False)
        trace = Trace("the load sent", 0.0, 60.0, np.array(asked.rates)) if asked.rates else None
        env = K8sAutoscalerEnv(
            asked.min_replicas, asked.max_replicas, asked.iteration, trace=trace, pod_rps=asked.pod_rps
        )
        seen, info = env.reset(seed=asked.seed)
        self._env, self._state = env, State(episode_id=asked.episode_id or str(uuid4()), done=False)
        return Turn(AutoscalerObservation(*seen.tolist()), None, False, info)

    def step(self, fields: dict[str, Any]) -> Turn:
        action, state = msgspec.convert(fields, AutoscalerAction).action, self._state
        if self._env is None or state.done:
            raise InputError("the episode is over: reset to start another" if self._env else NOT_STARTED)
        seen, reward, terminated, truncated, info = self._env.step(action)
        state.step_count += 1
        state.total_reward += reward
        state.done = terminated or truncated
        return Turn(AutoscalerObservation(*seen.tolist()), reward, state.done, info)

    def state(self) -> State:
        return self._state
