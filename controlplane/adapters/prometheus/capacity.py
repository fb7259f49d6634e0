"""How many requests a pod serves, from the CPU that its workload used at each load.

The model is  CPU = idle cost x pods + request cost x load.  Without the idle cost, a quiet workload
would seem to spend all its CPU on its few requests, and its pods would seem far too weak.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import nnls

from controlplane.contracts.entities import FULL_POD
from controlplane.contracts.trace import Series

_STEPS_AVERAGED = 10  # so that series scraped at different moments line up
_FEWEST_POINTS = 12
_WIDEST_MARGIN = 0.2


@dataclass(frozen=True)
class Fit:
    pod_rps: float
    margin: float  # of `pod_rps`, either way, at about 95% confidence
    request_cost: float  # CPU seconds
    idle_cost: float  # cores of each pod
    explained: float  # the share of the variation in CPU
    typical_error: float  # relative
    busiest: float  # the highest load of a pod that was seen, as a share of `pod_rps`
    points: int

    @property
    def usable(self) -> bool:
        return self.margin <= _WIDEST_MARGIN


def fit_capacity(load: Series, cpu: Series, pods: Series, request: float, limit: float | None) -> Fit | None:
    """None where there is too little to fit."""
    size = int(np.clip(len(load) // (4 * _FEWEST_POINTS), 1, _STEPS_AVERAGED))
    rows = np.column_stack([load, pods, cpu])
    # Throttled CPU is only a lower bound. A limit below the request is that of some containers only.
    if limit and limit >= request:
        rows[cpu >= 0.95 * limit * pods] = np.nan
    rows = rows[: len(rows) // size * size].reshape(-1, size, 3).mean(axis=1)
    rows = rows[np.isfinite(rows).all(axis=1) & (rows[:, 1] > 0) & (rows[:, 2] > 0)]
    if len(rows) < _FEWEST_POINTS:
        return None
    causes, used = rows[:, :2], rows[:, 2]
    ordinary = np.ones(len(rows), dtype=bool)
    for _ in range(3):  # a rollout or a batch job burns CPU that no request asked for
        costs = nnls(causes[ordinary], used[ordinary])[0]
        errors = np.abs(causes @ costs - used)
        ordinary = errors <= max(5 * np.median(errors), np.quantile(errors, 0.9))
    request_cost, idle_cost = map(float, costs)
    pod_rps = (FULL_POD * request - idle_cost) / request_cost if request_cost else np.inf
    unexplained, variation = np.sum(errors[ordinary] ** 2), np.var(used[ordinary]) * ordinary.sum()
    return Fit(
        pod_rps=pod_rps,
        margin=_margin(causes[ordinary], (causes @ costs - used)[ordinary], pod_rps, request_cost),
        request_cost=request_cost,
        idle_cost=idle_cost,
        explained=float(max(1 - unexplained / variation, 0)) if variation else 0.0,
        typical_error=float(np.median(errors / used)),
        busiest=float(np.max(causes[:, 0] / causes[:, 1]) / pod_rps) if pod_rps else np.inf,
        points=len(rows),
    )


def _margin(causes: Series, errors: Series, pod_rps: float, request_cost: float) -> float:
    """Two standard errors of the capacity, as a share of it. It is wide where pods and load move as one."""
    if not 0 < pod_rps < np.inf or np.ptp(causes[:, 0] / causes[:, 1]) < 0.01 * pod_rps:
        return np.inf
    full_pod = np.array([pod_rps, 1.0])
    variance = errors.var() * full_pod @ np.linalg.solve(causes.T @ causes, full_pod)
    # Errors that linger from one point to the next are worth fewer independent points.
    lingering = np.clip(errors[1:] @ errors[:-1] / (errors @ errors + 1e-30), 0, 0.98)
    return float(2 * np.sqrt(variance * (1 + lingering) / (1 - lingering)) / (request_cost * pod_rps))
