"""Outcomes of a simulated run, from its raw timeline. They are modelled, and stay labelled so."""

from collections import defaultdict
from statistics import fmean

import numpy as np

from controlplane.contracts.durations import HOUR
from controlplane.contracts.experiments import OutcomeName
from controlplane.contracts.simulation import Timeline
from controlplane.contracts.trace import Series
from evaluation.evaluator.evidence import WINDOWS, Evidence, over_time
from evaluation.evaluator.outcomes import fairness, share


def cost_by_tick(timeline: Timeline) -> Series:
    """The provider pays for the envelope that it holds ready, used or not."""
    return timeline.envelope_cpu * timeline.cpu_price * timeline.tick / HOUR


def evaluate_timeline(timeline: Timeline) -> Evidence:
    """The simulator has no single requests and no power meter, so latency and energy are unavailable."""
    offered, good = timeline.offered.sum(axis=1), timeline.good.sum(axis=1)
    spent: dict[OutcomeName, Series] = {
        "allocated_core_hours": timeline.allocated_cpu * timeline.tick / HOUR,
        "used_core_hours": timeline.used_cpu * timeline.tick / HOUR,
        "cost": cost_by_tick(timeline),
    }
    totals: dict[OutcomeName, float | None] = {
        "good_share": share(float(good.sum()), float(offered.sum())),
        "on_time_share": share(sum(work.on_time for work in timeline.work), len(timeline.work)),
        "fairness": fairness(_tenant_shares(timeline)),
    }
    totals |= {outcome: float(amounts.sum()) for outcome, amounts in spent.items()}
    windows = over_time(_coarse(offered), _coarse(good), {name: _coarse(one) for name, one in spent.items()})
    return Evidence(basis="modelled", totals=totals, windows=windows)


def _coarse(ticks: Series) -> Series:
    windows = min(WINDOWS, len(ticks))
    return np.add.reduceat(ticks, np.arange(windows) * len(ticks) // windows)


def _tenant_shares(timeline: Timeline) -> list[float]:
    """A tenant with both services and batch work has the mean of its two shares."""
    requests: defaultdict[str, Series] = defaultdict(lambda: np.zeros(2))
    batch: defaultdict[str, Series] = defaultdict(lambda: np.zeros(2))
    for column, tenant in enumerate(timeline.tenants):
        requests[tenant] += timeline.good[:, column].sum(), timeline.offered[:, column].sum()
    for work in timeline.work:
        batch[work.tenant] += work.on_time, 1
    shares = defaultdict(list)
    for tenant, (good, offered) in (*requests.items(), *batch.items()):
        if offered:
            shares[tenant].append(float(good / offered))
    return [fmean(both) for both in shares.values()]
