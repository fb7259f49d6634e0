"""How well agents do. No figure here depends on timing.

python -m benchmarks.agents                        VitaScale's tracks
python -m benchmarks.agents TRAIN.csv TEST.csv...  DQN and PPO beside the others, on unseen traces
"""

import sys
from pathlib import Path
from statistics import fmean

from controlplane.adapters.traces import read_trace
from controlplane.contracts.durations import MINUTE
from controlplane.contracts.options.train import Options
from controlplane.contracts.replay import ReplaySettings
from controlplane.policy.replicas import Plan
from controlplane.policy.roles.signs import present_need
from evaluation.environments.autoscaler import K8sAutoscalerEnv
from evaluation.environments.autoscaler.agent import Agent, AgentRule
from evaluation.environments.autoscaler.grading import mean_rewards
from evaluation.environments.vitascale import TRACKS, Episode, Observation
from evaluation.environments.vitascale.controller import ControllerAgent
from evaluation.environments.vitascale.episode import play
from evaluation.environments.vitascale.rule import rule
from evaluation.environments.vitascale.tracks import INSTANCE_CAPACITY
from evaluation.replay.compare import Replay
lazy from evaluation.environments.autoscaler.training import Learner

UNSEEN_SEEDS = range(1000, 1020)


class VitaScaleRule:
    """VitaScale's rule as role D's, once a minute."""

    def __init__(self) -> None:
        self._at, self._wanted = -MINUTE, 0

    def plan(self, service, forecast, now):
        if now - self._at >= MINUTE and service.measured(now):
            need, count = present_need(service, now), service.replicas
            action = rule(Observation(0, need * INSTANCE_CAPACITY, need / count, 0, count, 0, 0, (), 0, 0, 0))
            sign = -1 if action.action_type == "scale_down" else 1
            self._at, self._wanted = now, count + sign * action.num_instances
        return Plan(self._wanted if now == self._at else service.replicas, "VitaScale's rule")


def vitascale() -> None:
    print("| Track | The rule | Our controller | Seeds won |")
    for task, track in TRACKS.items():
        seeds = UNSEEN_SEEDS if track.full_day else [None]
        theirs = [play(Episode(task, seed), rule).score for seed in seeds]
        ours = [play(Episode(task, seed), ControllerAgent(track)).score for seed in seeds]
        won = sum(one > other for one, other in zip(ours, theirs, strict=True))
        print(f"| `{task}` | {fmean(theirs):.3f} | {fmean(ours):.3f} | {won} of {len(seeds)} |")


def train(path: Path, algorithm: str) -> Agent:
    learner = Learner(K8sAutoscalerEnv(trace=path), Options(algorithm=algorithm))
    learner.learn(lambda step: None)
    return learner.agent()


def outcomes(seen: Path, unseen: list[Path]) -> None:
    agents = {algorithm: train(seen, algorithm) for algorithm in ("dqn", "ppo")}
    policies = (*agents, "rule", "hpa", "coordinated")
    rows = {policy: [] for policy in policies}
    for path in unseen:
        trace = read_trace(path)
        for name, agent in agents.items():
            rewards = mean_rewards(K8sAutoscalerEnv(trace=trace), agent)
            print(path.stem, name, ", ".join(f"{player} {reward:.1f}" for player, reward in rewards.items()))
        rules = {name: AgentRule(agent) for name, agent in agents.items()} | {"rule": VitaScaleRule()}
        for outcome in Replay(trace, ReplaySettings(policy=policies, max_replicas=50), rules).run().outcomes:
            rows[outcome.policy].append(outcome)
    print("| Policy | Served | Worst trace | Traces at 99.9% | Mean pods | Changes a day |")
    for policy, row in rows.items():
        served = [one.served_share for one in row]
        print(
            f"| {policy} | {fmean(served):.3%} | {min(served):.3%} "
            f"| {sum(one.slo_met for one in row)} of {len(row)} "
            f"| {fmean(one.mean_pods for one in row):.1f} | {fmean(one.changes_a_day for one in row):.0f} |"
        )


if __name__ == "__main__":
    if paths := [Path(argument) for argument in sys.argv[1:]]:
        outcomes(paths[0], paths[1:])
    else:
        vitascale()
