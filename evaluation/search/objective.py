"""The periods of a search and the score of one trial. The search itself can change neither."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from controlplane.contracts.durations import HOUR, format_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.replay import ReplaySettings
from controlplane.contracts.search import Score
from controlplane.contracts.trace import Trace
from controlplane.policy.replicas import ObjectiveRule, SizingSettings
from controlplane.simulation.replay import TICK, Stage
from evaluation.replay.outcomes import TICK_HOURS, outcome_of
from evaluation.replay.play import play_controller
from evaluation.replay.staging import set_stage

CHANGES_A_DAY = 300
SHORTEST_PERIOD = HOUR
OBJECTIVE = (
    "Mean idle pods, times the square of any overspending of the error budget, "
    f"times any excess over {CHANGES_A_DAY} changes a day."
)


class Periods(NamedTuple):
    validation: Stage
    test: Stage


def split(trace: Trace, settings: ReplaySettings) -> Periods:
    """After the warm-up, the first half is for validation. The test period is cut off before it is staged."""
    warmup = len(set_stage(trace, settings)[0].history.rates)
    middle = (warmup + len(trace.rates)) // 2
    if (middle - warmup) * trace.step < SHORTEST_PERIOD:
        least = format_duration(2 * SHORTEST_PERIOD)
        raise InputError(f"a search needs at least {least} of traffic after the warm-up")
    if not np.nansum(trace.rates[warmup:middle]) or not np.nansum(trace.rates[middle:]):
        raise InputError("a search needs requests in both halves of the time after the warm-up")
    seen = replace(trace, rates=trace.rates[:middle], replicas=None)
    validation = _stage(seen, settings, warmup)
    same_pods = {"pod_rps": validation.pod_rps, "max_replicas": validation.max_replicas}
    return Periods(validation, _stage(trace, settings, middle, **same_pods))


def span(stage: Stage) -> tuple[float, float]:
    return stage.start, stage.start + TICK * len(stage.rates)


def score(stage: Stage, settings: SizingSettings, progress: Callable[[float], None]) -> Score:
    timeline = play_controller(stage, ObjectiveRule(settings), progress=progress).timeline
    outcome = outcome_of(stage, timeline, "", "", 0.0)
    idle_pods = outcome.idle_pod_hours / TICK_HOURS / int(np.isfinite(stage.rates).sum())
    spent = (1 - outcome.served_share) / (1 - stage.slo)
    return Score(
        value=idle_pods * max(1.0, spent) ** 2 * max(1.0, outcome.changes_a_day / CHANGES_A_DAY),
        served_share=outcome.served_share,
        idle_pods=idle_pods,
        changes_a_day=outcome.changes_a_day,
    )


def _stage(trace: Trace, settings: ReplaySettings, warmup: int, **changes: float) -> Stage:
    # Half a step more, so that rounding cannot move the split.
    return set_stage(
        trace, structs.replace(settings, warmup=f"{(warmup + 0.5) * trace.step:.3f}s", **changes)
    )[0]
