"""DQN and PPO from Stable-Baselines3. Nothing else imports this module, so nothing else needs PyTorch."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.logger import Logger

from controlplane.contracts.errors import InputError
from controlplane.contracts.options.train import Options
from controlplane.contracts.training import CurvePoint
from evaluation.environments.autoscaler.agent import Agent, Design, features
from evaluation.environments.autoscaler.env import K8sAutoscalerEnv, Vector

CURVE_POINTS = 100
DISCOUNT = 0.9  # a choice of size matters for minutes, not hours
# Overload costs thousands of points, which would drown the few that separate two healthy sizes.
WORST_REWARD, REWARD_UNIT = -200.0, 37.0


class Lessons(gymnasium.Wrapper[Vector, int, Vector, int]):
    """Shows the learner scaled values, and keeps the curve of the true rewards."""

    def __init__(self, env: K8sAutoscalerEnv, steps_a_point: int) -> None:
        super().__init__(env)
        self.observation_space = gymnasium.spaces.Box(-1, 1, env.observation_space.shape)
        self.curve: list[CurvePoint] = []
        self.steps = 0
        self._max_replicas, self._steps_a_point = env.max_replicas, steps_a_point
        self._sums: Counter[str] = Counter()
        self._rewarded = 0

    def reset(self, **how: Any) -> tuple[Vector, dict[str, Any]]:
        seen, info = self.env.reset(**how)
        return features(seen, self._max_replicas), info

    def step(self, action: int) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        self.steps += 1
        if parts := info["reward_breakdown"]:
            self._sums.update(parts)
            self._rewarded += 1
        if self._rewarded == self._steps_a_point:
            means = {part: total / self._rewarded for part, total in self._sums.items()}
            self.curve.append(CurvePoint(step=self.steps, reward=sum(means.values()), parts=means))
            self._sums, self._rewarded = Counter(), 0
        scaled = max(WORST_REWARD, float(reward)) / REWARD_UNIT
        # The service outlives the episode, so its last state must not be valued at nothing.
        return features(seen, self._max_replicas), scaled, False, terminated or truncated, {}


class Learner:
    def __init__(self, env: K8sAutoscalerEnv, options: Options, start: Agent | None = None) -> None:
        torch.set_num_threads(1)  # the networks are too small to gain from more
        self.lessons = Lessons(env, max(1, options.steps // CURVE_POINTS))
        self._steps = options.steps
        self._design = Design(
            algorithm=options.algorithm,
            max_replicas=env.max_replicas,
            timeout=env.timeout,
            thresholds=env.thresholds,
        )
        common = {
            "learning_rate": options.learning_rate,
            "gamma": DISCOUNT,
            "seed": options.seed,
            "device": "cpu",
        }
        if options.algorithm == "dqn":
            self.model = DQN(
                "MlpPolicy",
                self.lessons,
                buffer_size=100_000,
                batch_size=64,
                target_update_interval=500,
                exploration_initial_eps=0.1 if start else 1.0,
                **common,
            )
        else:
            self.model = PPO("MlpPolicy", self.lessons, n_steps=1024, **common)
        self.model.set_logger(Logger(None, []))
        if start:
            if start.design.algorithm != options.algorithm:
                raise InputError(
                    f"{options.start_from} is a {start.design.algorithm} agent: give that algorithm"
                )
            self.model.policy.load_state_dict(
                {name: torch.tensor(one) for name, one in start.weights.items()}
            )

    def learn(self, after_step: Callable[[int], None]) -> None:
        def go_on(*_: object) -> bool:
            if self.lessons.steps > self._steps:  # PPO would go on to the end of its batch
                return False
            after_step(self.lessons.steps)
            return True

        self.model.learn(self._steps, callback=go_on)

    def agent(self) -> Agent:
        """As it is now."""
        return Agent(
            self._design,
            {name: np.array(one.numpy()) for name, one in self.model.policy.state_dict().items()},
        )
