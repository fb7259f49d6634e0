"""A trained agent as plain arrays, and as a rule for role D. Running one needs NumPy and no PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controlplane.contracts.entities import Record, Service
from controlplane.contracts.errors import InputError
from controlplane.contracts.forecast import Forecast
from controlplane.contracts.reward import Thresholds
from controlplane.policy.replicas import Plan
from evaluation.environments.autoscaler.senses import CHANGES, Observation, Senses, read, step_is_over

# The layers that choose an action, by Stable-Baselines3's names.
ACTING_LAYERS = {
    "dqn": ("q_net.q_net.0", "q_net.q_net.2", "q_net.q_net.4"),
    "ppo": ("mlp_extractor.policy_net.0", "mlp_extractor.policy_net.2", "action_net"),
}
_HIGHEST = np.array([200, 100, 100, 100, 1, 10, 1, 1, 1], np.float32)


class Design(Record, frozen=True, kw_only=True):
    """What an agent's weights mean."""

    algorithm: Literal["dqn", "ppo"]
    max_replicas: int
    timeout: float
    thresholds: Thresholds


def features(observation: ArrayLike, max_replicas: int) -> NDArray[np.float32]:
    """From -1 to 1, so that a network never meets a value far beyond those it learnt from."""
    shares: NDArray[np.float32] = np.asarray(observation, np.float32) / _HIGHEST
    shares[4] /= max_replicas
    np.minimum(shares, 1, out=shares)
    return shares


@dataclass(frozen=True)
class Agent:
    design: Design
    weights: Mapping[str, NDArray[Any]]

    def __post_init__(self) -> None:
        try:
            values = self._values(np.ones(len(Observation._fields)))
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(f"the weights are not those of a {self.design.algorithm} agent") from error
        if values.shape != (len(CHANGES),) or not np.isfinite(values).all():
            raise InputError("the agent's weights do not give a number for each of the five actions")

    def act(self, observation: ArrayLike) -> int:
        return int(self._values(observation).argmax())

    def _values(self, observation: ArrayLike) -> NDArray[Any]:
        values = features(observation, self.design.max_replicas)
        for depth, layer in enumerate(ACTING_LAYERS[self.design.algorithm]):
            if depth:
                values = np.maximum(values, 0) if self.design.algorithm == "dqn" else np.tanh(values)
            values = self.weights[f"{layer}.weight"] @ values + self.weights[f"{layer}.bias"]
        return values


@dataclass
class _Seat:
    senses: Senses
    chose_at: float = -np.inf
    plan: Plan | None = None


class AgentRule:
    """The agent chooses at the pace at which it trained. Role D and the validator decide what is done."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._seats: dict[str, _Seat] = {}

    def plan(self, service: Service, forecast: Forecast | None, now: float) -> Plan:
        design = self._agent.design
        if service.name not in self._seats:
            self._seats[service.name] = _Seat(Senses(design.thresholds, design.max_replicas, now))
        seat, reading = self._seats[service.name], read(service, now)
        if seat.plan and now == seat.chose_at:
            return seat.plan
        if not step_is_over(reading, now - seat.chose_at, design.timeout):
            return Plan(service.replicas, "The agent waits for the effect of its last choice.")
        if (seen := seat.senses.observe(reading, now)) is None:
            return Plan(service.replicas, "CPU or memory is not measured, so the agent is not asked.")
        change = CHANGES[self._agent.act(seen)]
        if change:
            seat.senses.scaled_at = now
        reason = (
            f"The agent chose {change:+d} at {seen.cpu_usage:.0f}% CPU and {seen.memory_usage:.0f}% memory."
        )
        seat.chose_at, seat.plan = now, Plan(service.replicas + change, reason)
        return seat.plan
