"""How fast the learning environments step: `python -m benchmarks.environments`. It needs the extra "rl"."""

import time

from controlplane.contracts.options.train import Options
from evaluation.environments.autoscaler import K8sAutoscalerEnv
from evaluation.environments.autoscaler.training import Learner
from evaluation.environments.vitascale import TRACKS, Action, Episode
from evaluation.environments.vitascale.episode import play
from evaluation.environments.vitascale.rule import rule

EPISODES = 200


class TimedEnv(K8sAutoscalerEnv):
    spent = 0.0

    def reset(self, **how):
        began = time.process_time()
        answer = super().reset(**how)
        self.spent += time.process_time() - began
        return answer

    def step(self, action):
        began = time.process_time()
        answer = super().step(action)
        self.spent += time.process_time() - began
        return answer


def vitascale_rate(task: str) -> float:
    """The rule's actions, with resets, the making of each action, and grading. Day tracks get new seeds."""
    moves = [(row.action, row.num_instances) for row in play(Episode(task), rule).history]
    began = time.process_time()
    for seed in range(EPISODES):
        episode = Episode(task, seed)
        for move in moves:
            episode.step(Action(*move))
    return EPISODES * len(moves) / (time.process_time() - began)


def main() -> None:
    for task in TRACKS:
        print(f"VitaScale {task:<13}{vitascale_rate(task):>9,.0f} steps a CPU second")
    env, options = TimedEnv(), Options()
    learner = Learner(env, options)
    began = time.process_time()
    learner.learn(lambda step: None)
    whole = time.process_time() - began
    print(
        f"DQN, {options.steps:,} steps: {whole:.1f} s, of which the environment takes {env.spent / whole:.1%}"
    )


if __name__ == "__main__":
    main()
