"""Fits a ranker to outcomes, by the cross-entropy method.

Each round draws rankers at random, runs them, and records the evaluator's outcome beside that of the
roles' own order on the same seeds. The weights are drawn by chance, so what they are seen to go with is
their effect. The next round draws around the best. Training proves nothing: only an experiment promotes.
"""

from collections.abc import Callable, Sequence
from statistics import fmean

import msgspec
import numpy as np
from msgspec.structs import replace

from controlplane.contracts.errors import InputError
from controlplane.contracts.experiments import OutcomeName
from controlplane.contracts.options.ranker import Options
from controlplane.policy.ranker import FEATURES, LinearRanker
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario import Scenario
from evaluation.evaluator.modelled import evaluate_timeline
from evaluation.evaluator.outcomes import OUTCOMES
from evaluation.experiments.planning import outcomes_of, require_outcomes, usual_guards

FIRST_SEED = 2_000_000_000  # far from the seeds that experiments use
SEEDS_A_ROUND = 2
FIRST_SPREAD, LEAST_SPREAD, BEST_SHARE = 2.0, 0.5, 0.25


class Try(msgspec.Struct, frozen=True, kw_only=True):
    round: int
    seeds: tuple[int, ...]
    weights: dict[str, float]
    gains: dict[OutcomeName, float]  # over the roles' own order; positive is better


def train(
    options: Options, scenario: Scenario, progress: Callable[[float], None]
) -> tuple[LinearRanker, list[Try]]:
    possible = outcomes_of(scenario)
    require_outcomes(scenario.name, {options.primary}, possible)
    guards = usual_guards(options.primary, possible)
    random = np.random.default_rng(options.seed)
    centre, spread = np.zeros(len(FEATURES)), np.full(len(FEATURES), FIRST_SPREAD)
    tries: list[Try] = []

    def merit(one: Try) -> tuple[float, float]:
        broken = sum(min(0.0, one.gains[outcome] + tolerance) for outcome, tolerance in guards.items())
        return broken, one.gains[options.primary]

    for round_ in range(options.rounds):
        first = FIRST_SEED + (options.seed * 100 + round_) * SEEDS_A_ROUND
        seeds = tuple(range(first, first + SEEDS_A_ROUND))
        plain = _outcomes(scenario, seeds, None)
        for draw in random.normal(centre, spread, (options.tries, len(FEATURES))):
            progress(len(tries) / (options.rounds * options.tries))
            ranker = _ranker(draw.tolist())
            ranked = _outcomes(scenario, seeds, ranker)
            gains = {outcome: ranked[outcome] - plain[outcome] for outcome in (options.primary, *guards)}
            tries.append(Try(round=round_, seeds=seeds, weights=ranker.weights, gains=gains))
        best = sorted(tries[-options.tries :], key=merit)[-max(2, round(BEST_SHARE * options.tries)) :]
        weights = np.array([list(one.weights.values()) for one in best])
        centre, spread = weights.mean(axis=0), np.maximum(LEAST_SPREAD, (spread + weights.std(axis=0)) / 2)
    if not any(one.gains[options.primary] for one in tries):
        raise InputError(
            f"in {scenario.name} no order of proposals changed {options.primary}: there is nothing to learn"
        )
    return _ranker(centre.tolist()), tries


def _ranker(weights: Sequence[float]) -> LinearRanker:
    return LinearRanker({name: round(weight, 3) for name, weight in zip(FEATURES, weights, strict=True)})


def _outcomes(
    scenario: Scenario, seeds: Sequence[int], ranker: LinearRanker | None
) -> dict[OutcomeName, float]:
    """Means over the seeds, signed so that more is better."""
    runs = []
    for seed in seeds:
        simulation = Simulation(replace(scenario, seed=seed), ranker=ranker)
        simulation.run()
        runs.append(evaluate_timeline(simulation.timeline()).totals)
    return {
        name: fmean(run[name] or 0.0 for run in runs) * (1 if OUTCOMES[name].higher_is_better else -1)
        for name in runs[0]
    }
