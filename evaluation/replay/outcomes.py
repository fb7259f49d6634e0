"""What a series of replica counts would have served and cost. Every policy is scored by this one code."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from controlplane.contracts.comparison import PolicyOutcome
from controlplane.contracts.durations import DAY, HOUR
from controlplane.contracts.trace import Series
from controlplane.simulation.replay import TICK, Stage, ready_at

Counts = NDArray[np.int64]
TICK_HOURS = TICK / HOUR


class Timeline(NamedTuple):
    desired: Counts
    ready: Counts


class Totals(NamedTuple):
    pod_hours: float
    idle_pod_hours: float
    failed_share: float


@njit(cache=True, nogil=True)
def _ready(desired: Counts, delay: int, initial: int) -> Counts:
    ready = np.empty_like(desired)
    for tick in range(len(desired)):
        ready[tick] = ready_at(desired, tick, delay, initial)
    return ready


@njit(cache=True, nogil=True)
def totals(need: Series, desired: Counts, ready: Counts) -> Totals:
    """Ticks without data count for nothing."""
    paid = offered = failed = 0.0
    for tick in range(len(need)):
        if not math.isnan(need[tick]):
            paid += desired[tick]
            offered += need[tick]
            failed += max(0.0, need[tick] - ready[tick])
    return Totals(
        paid * TICK_HOURS, (paid - offered + failed) * TICK_HOURS, failed / offered if offered else 0.0
    )


def timeline_of(stage: Stage, desired: Counts) -> Timeline:
    return Timeline(desired, _ready(desired, stage.delay, stage.initial))


def timeline_from(columns: dict[str, Series]) -> Timeline:
    """From a saved run's series."""
    return Timeline(columns["replicas"].astype(np.int64), columns["ready"].astype(np.int64))


def served_rates(stage: Stage, timeline: Timeline) -> Series:
    served: Series = np.minimum(stage.rates, timeline.ready * stage.pod_rps)
    return served


def outcome_of(
    stage: Stage, timeline: Timeline, policy: str, description: str, price: float
) -> PolicyOutcome:
    total = totals(stage.need, *timeline)
    changes = int(np.count_nonzero(np.diff(timeline.desired)))
    return PolicyOutcome(
        policy=policy,
        description=description,
        served_share=1 - total.failed_share,
        failed_requests=total.failed_share * float(np.nansum(stage.rates)) * TICK,
        slo_met=total.failed_share <= 1 - stage.slo,
        mean_pods=total.pod_hours / TICK_HOURS / int(np.isfinite(stage.rates).sum()),
        pod_hours=total.pod_hours,
        idle_pod_hours=total.idle_pod_hours,
        cost=total.pod_hours * price,
        changes=changes,
        changes_a_day=changes * DAY / (len(stage.rates) * TICK),
    )
