import sys
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from msgspec.structs import replace
from numpy.typing import NDArray

from controlplane.contracts.errors import InputError
from controlplane.contracts.replay import ReplaySettings
from controlplane.contracts.reward import DEFAULTS, Reading, Thresholds, reward
from controlplane.contracts.trace import Trace
from controlplane.simulation.replay import TICK
from evaluation.environments.autoscaler.plant import Plant, SimulatedPlant, Wish, synthetic_trace
from evaluation.environments.autoscaler.senses import CHANGES, STEP, Observation, Senses, read, step_is_over
lazy from controlplane.adapters.traces import read_trace

Vector = NDArray[np.float32]
HIGHEST_USAGE = 1e6  # percent. Usage passes 100 in overload, and a space wants a finite bound.


class K8sAutoscalerEnv(gymnasium.Env[Vector, int]):
    """Change one service's replicas by -2 to +2, wait for the effect, and earn the seven-part reward.

    Args:
        min_replicas, max_replicas: The bounds of the count.
        iteration: The steps in an episode.
        action_step: The label of "no change" in `info["raw_action"]`. There are five actions whatever it is.
        verbose: Print each step's reward breakdown.
        timeout: The most seconds that a step waits for pods and metrics. It always lasts a minute.
        target_cpu, target_memory: The best range of usage in percent, in place of that in `thresholds`.
        trace: A file or a `Trace` to simulate. None is a synthetic load.
        pod_rps, startup: As in a replay.
        cluster: A `LiveDeployment`, to steer in place of the simulation.
    """

    def __init__(
        self,
        min_replicas: int = 1,
        max_replicas: int = 50,
        iteration: int = 100,
        action_step: int = 25,
        verbose: bool = False,
        timeout: float = 120,
        *,
        target_cpu: tuple[float, float] | None = None,
        target_memory: tuple[float, float] | None = None,
        thresholds: Thresholds = DEFAULTS,
        trace: Trace | str | PathLike[str] | None = None,
        pod_rps: float | None = None,
        startup: str = "60s",
        cluster: Plant | None = None,
    ) -> None:
        if not 1 <= min_replicas <= max_replicas or iteration < 1:
            raise InputError(
                "iteration and min_replicas must be 1 or more, and max_replicas no less than min_replicas"
            )
        self.min_replicas, self.max_replicas, self.iteration = min_replicas, max_replicas, iteration
        self.action_step, self.verbose, self.timeout = action_step, verbose, timeout
        self.thresholds = replace(
            thresholds,
            cpu=replace(thresholds.cpu, target=target_cpu or thresholds.cpu.target),
            memory=replace(thresholds.memory, target=target_memory or thresholds.memory.target),
        )
        self.plant = cluster or SimulatedPlant(
            _as_trace(trace),
            ReplaySettings(
                pod_rps=pod_rps,
                startup=startup,
                warmup="0",
                min_replicas=min_replicas,
                max_replicas=max_replicas,
            ),
            longest_episode=(iteration + 1) * (max(STEP, timeout) + TICK),
        )
        most = max(500, max_replicas)
        self.action_space = spaces.Discrete(len(CHANGES))  # type: ignore[assignment]
        self.observation_space = spaces.Box(
            np.array([0, 0, 0, 0, 0, 0, -1, 0, 0], np.float32),
            np.array([HIGHEST_USAGE, HIGHEST_USAGE, 100, 100, most, most, 1, 1, 1], np.float32),
        )
        self._steps_left = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        """In simulation, `options` may give the first count as `replicas`."""
        super().reset(seed=seed)
        sight = self._sight = self.plant.begin(self.np_random, options or {})
        self._senses = Senses(self.thresholds, self.max_replicas, sight.at)
        reading = read(sight.service, sight.at)
        if reading.cpu is None or reading.memory is None:
            reading = self._settle(TICK)
        if not self._observe(reading):
            raise InputError(f"{self.plant.steering.service} has no measurement of both CPU and memory")
        self._steps_left = self.iteration
        return self._vector(), self._info(reading, 0)

    def step(self, action: int) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """A step whose usage stays missing has no reward. It gives 0, and cuts the episode short."""
        if not self._steps_left:
            raise gymnasium.error.ResetNeeded("Call reset before the first step, and after an episode ends.")
        if not 0 <= action < len(CHANGES):
            raise InputError(
                f"an action is 0 to {len(CHANGES) - 1}, for {CHANGES[0]} to +{CHANGES[-1]} replicas"
            )
        change = CHANGES[action]
        refusal = self._propose(change)
        # New pods are not worth looking for until a tick after their start-up.
        starting = self._sight.service.startup + TICK if change > 0 and not refusal else 0.0
        reading = self._settle(max(STEP, min(self.timeout, starting)))
        self._observe(reading)
        parts = reward(reading, change, self.thresholds)
        self._steps_left = self._steps_left - 1 if parts else 0
        info = self._info(reading, change)
        info["refusal"], info["reward_breakdown"] = refusal, parts and parts._asdict()
        if self.verbose:
            print("Reward breakdown:", info["reward_breakdown"] or "unavailable", file=sys.stderr)
        if parts is None:
            return self._vector(), 0.0, False, True, info
        return self._vector(), parts.total, not self._steps_left, False, info

    def close(self) -> None:
        self.plant.close()

    def _propose(self, change: int) -> str | None:
        """Returns why the change was not made, or None."""
        steering = self.plant.steering
        if change:
            self._senses.scaled_at = self._sight.at
            steering.wish = Wish(change, self.min_replicas, self.max_replicas)
        self.plant.control()  # with no wish too: the guards count healthy measurements
        return steering.refusal if change else None

    def _settle(self, wait: float) -> Reading:
        began = self._sight.at
        while True:
            sight = self._sight = self.plant.wait(wait)
            reading, wait = read(sight.service, sight.at), TICK
            if step_is_over(reading, sight.at - began, self.timeout):
                return reading

    def _observe(self, reading: Reading) -> bool:
        """Without a measurement, the last observation stands."""
        if seen := self._senses.observe(reading, self._sight.at, self._sight.nodes):
            self._seen: Observation = seen
        return seen is not None

    def _vector(self) -> Vector:
        vector = np.fromiter(self._seen, np.float32, len(self._seen))
        if self._seen.cpu_usage > HIGHEST_USAGE:
            vector[0] = HIGHEST_USAGE
        return vector

    def _info(self, reading: Reading, change: int) -> dict[str, Any]:
        return {
            "cpu_usage": reading.cpu,
            "memory_usage": reading.memory,
            "current_replicas": reading.desired,
            "actual_replicas": reading.ready,
            "action": change,
            "raw_action": self.action_step + change,
            "unschedulable_replicas": reading.unschedulable,
            "not_fetchable_replicas": reading.not_fetchable,
            "metrics_reliability": None if reading.cpu is None else reading.reliability,
        }


def _as_trace(trace: Trace | str | PathLike[str] | None) -> Trace:
    if trace is None or isinstance(trace, Trace):
        return trace or synthetic_trace()
    return read_trace(Path(trace))
