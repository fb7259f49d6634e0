"""The rivals on a stage: one HPA, the best HPA in hindsight, and the best fixed count."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from numba import njit

from controlplane.contracts.trace import Series
from controlplane.policy.baselines.hpa import HpaSpec, Reading, new_memory, sync
from controlplane.simulation.replay import TICK, Stage, ready_at
from evaluation.replay.outcomes import Counts, Timeline, Totals, totals

TARGETS = range(10, 96, 5)
DOWN_WINDOWS = (60.0, 300.0, 900.0, 1800.0, 3600.0)
FLOORS = (1, 5, 10, 15, 20, 25, 30, 35, 40, 50, 60, 80, 100, 150, 200, 400)
# After the grid, steps in target and in the floor's share around the frontier near the objective.
REFINEMENTS = ((2, 0.15), (1, 0.05))
NEAR = 5  # within this factor of the error budget


class Tuning(NamedTuple):
    best: HpaSpec  # the cheapest that meets the objective or, if none does, the one that fails least
    frontier: list[tuple[HpaSpec, Totals]]  # cheapest first
    tried: int


@njit(cache=True, nogil=True)
def _play(spec: HpaSpec, need: Series, delay: int, lag: int, initial: int) -> tuple[Counts, Counts]:
    desired, ready = np.empty(len(need), np.int64), np.empty(len(need), np.int64)
    memory, current = new_memory(), initial
    for tick in range(len(need)):
        seen = tick - 1 - lag
        reading = Reading(math.nan, 0, 0, 0)
        if seen >= 0:
            running, sampled = ready[tick - 1], min(ready[seen], ready[tick - 1])
            load = need[seen]
            # CPU saturates, and a removed pod takes its sample along.
            if not spec.by_rate and not math.isnan(load):
                load = min(load, ready[seen]) * (sampled / ready[seen])
            reading = Reading(load, sampled, current - running, running - sampled)
        current = desired[tick] = sync(spec, memory, float(tick * TICK), current, reading)
        ready[tick] = ready_at(desired, tick, delay, initial)
    return desired, ready


def play_hpa(stage: Stage, spec: HpaSpec) -> Timeline:
    initial = max(stage.initial, spec.min_replicas)  # its minimum was in force before the scoring began
    return Timeline(*_play(spec, stage.need, stage.delay, stage.lag, initial))


def tune_hpa(stage: Stage, check: Callable[[float], None] = lambda share: None) -> Tuning:
    """`check` gets the share that is done, and may raise to stop the search."""
    tried: dict[HpaSpec, Totals] = {}

    def attempt(specs: Iterable[HpaSpec], expected: int) -> None:
        for spec in specs:
            if spec not in tried:
                tried[spec] = totals(stage.need, *play_hpa(stage, spec))
                check(min(1.0, len(tried) / expected))

    grid, budget = _grid(stage), 1 - stage.slo
    attempt(grid, len(grid))
    for target_step, floor_step in REFINEMENTS:
        frontier = _frontier(tried)
        near = [spec for spec, total in frontier if budget / NEAR <= total.failed_share <= budget * NEAR]
        for spec in (*near, _best(frontier, budget)):
            attempt(_neighbours(spec, stage, target_step, floor_step), len(grid))
    frontier = _frontier(tried)
    return Tuning(_best(frontier, budget), frontier, len(tried))


def best_fixed(stage: Stage) -> Timeline:
    """The smallest constant count that meets the objective, ready from the start."""

    def constant(count: int) -> Timeline:
        counts = np.full(len(stage.need), count, np.int64)
        return Timeline(counts, counts)

    def suffices(count: int) -> bool:
        return bool(totals(stage.need, *constant(count)).failed_share <= 1 - stage.slo)

    return constant(bisect_left(range(stage.max_replicas), True, lo=stage.min_replicas, key=suffices))


def _grid(stage: Stage) -> list[HpaSpec]:
    peak = math.ceil(np.nanmax(stage.need))  # a floor above the peak only costs more
    stretch = max(1.0, stage.max_replicas / FLOORS[-1])
    floors = {stage.min_replicas} | {_bounded(min(peak, round(floor * stretch)), stage) for floor in FLOORS}
    floors.add(int(best_fixed(stage).desired[0]))  # where only a floor can serve bursts, this is the least
    metrics = (False,) if stage.saturating else (False, True)
    return [
        HpaSpec(target, by_rate, window, floor, stage.max_replicas)
        for by_rate, target, window, floor in product(metrics, TARGETS, DOWN_WINDOWS, sorted(floors))
    ]


def _neighbours(spec: HpaSpec, stage: Stage, target_step: int, floor_share: float) -> list[HpaSpec]:
    floor_step = max(1, round(spec.min_replicas * floor_share))
    return [
        spec._replace(
            target=min(TARGETS[-1], max(TARGETS[0], spec.target + up * target_step)),
            min_replicas=_bounded(spec.min_replicas + higher * floor_step, stage),
        )
        for up, higher in product((-1, 0, 1), repeat=2)
    ]


def _bounded(count: int, stage: Stage) -> int:
    return max(stage.min_replicas, min(stage.max_replicas, count))


def _frontier(tried: dict[HpaSpec, Totals]) -> list[tuple[HpaSpec, Totals]]:
    frontier: list[tuple[HpaSpec, Totals]] = []
    for spec, total in sorted(tried.items(), key=lambda pair: (pair[1].pod_hours, pair[1].failed_share)):
        if not frontier or total.failed_share < frontier[-1][1].failed_share - 1e-12:
            frontier.append((spec, total))
    return frontier


def _best(frontier: list[tuple[HpaSpec, Totals]], budget: float) -> HpaSpec:
    return next((spec for spec, total in frontier if total.failed_share <= budget), frontier[-1][0])
