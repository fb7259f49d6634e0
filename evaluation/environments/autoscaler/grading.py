"""An agent's reward beside two that have learnt nothing, over the same episodes."""

from collections.abc import Callable
from statistics import fmean

import numpy as np

from evaluation.environments.autoscaler.agent import Agent
from evaluation.environments.autoscaler.env import K8sAutoscalerEnv, Vector
from evaluation.environments.autoscaler.senses import CHANGES

EPISODES = 30


def mean_rewards(env: K8sAutoscalerEnv, agent: Agent) -> dict[str, float]:
    generator = np.random.default_rng(0)
    players: dict[str, Callable[[Vector], int]] = {
        "agent": agent.act,
        "random": lambda _: int(generator.integers(len(CHANGES))),
        "do-nothing": lambda _: CHANGES.index(0),
    }
    rewards = {name: _play(env, player) for name, player in players.items()}
    return {name: fmean(earned) for name, earned in rewards.items() if earned}


def _play(env: K8sAutoscalerEnv, player: Callable[[Vector], int]) -> list[float]:
    rewards = []
    for seed in range(EPISODES):
        (seen, _), over = env.reset(seed=seed), False
        while not over:
            seen, reward, terminated, truncated, info = env.step(player(seen))
            over = terminated or truncated
            if info["reward_breakdown"]:
                rewards.append(reward)
    return rewards
