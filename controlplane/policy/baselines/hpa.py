"""The Horizontal Pod Autoscaler's algorithm, down to its truncations and floating-point edges.

Numba compiles these functions, so the code that is checked against the real controller is also the code
that tries thousands of settings on a week of traffic.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Memory = NDArray[np.float64]
_RING = 4096  # syncs that a window can hold: an hour's, at one a second
# The memory's rows. Its last row holds where the two queues start and end.
_WISHED_AT, _WISH, _CHANGED_AT, _CHANGE, _ENDS = range(5)


class HpaSpec(NamedTuple):
    target: int = 70  # percent of a pod's CPU request or, with `by_rate`, of the rate that a pod serves
    by_rate: bool = False  # an external AverageValue metric, which does not saturate as CPU does
    down_window: float = 300.0
    min_replicas: int = 1
    max_replicas: int = 400
    behavior: bool = True  # the manifest has a `behavior` field, which selects the newer scale-up path
    up_period: float = 15.0
    tolerance: float = 0.1


class Reading(NamedTuple):
    load: float  # in pods: the sampled pods' CPU over one request, or the rate over one pod's. May be NaN
    sampled: int  # ready pods that have a sample
    unready: int = 0
    missing: int = 0  # pods that run, and have no sample


@njit(cache=True, inline="always")
def _within(ratio: float, spec: HpaSpec) -> bool:
    return 1.0 - spec.tolerance <= ratio <= 1.0 + spec.tolerance


@njit(cache=True, inline="always")
def _utilisation_ratio(load: float, pods: int, spec: HpaSpec) -> float:
    # The real controller truncates exact millicores. The nudge keeps 0.29 of a core from becoming 28%.
    return int(100 * load / pods + 1e-9) / spec.target


@njit(cache=True, inline="always")
def recommend(spec: HpaSpec, current: int, reading: Reading) -> int:
    """The count that the metric asks for, before stabilisation and limits."""
    if spec.by_rate:
        pods = 100 * reading.load / spec.target
        return current if _within(pods / current, spec) else math.ceil(pods)
    ratio = _utilisation_ratio(reading.load, reading.sampled, spec)
    counts_unready = reading.unready > 0 and ratio > 1
    if not counts_unready and not reading.missing:
        return current if _within(ratio, spec) else math.ceil(ratio * reading.sampled)

    # Pods without a sample are filled in with whatever argues against the change.
    load, counted = reading.load, reading.sampled
    if ratio < 1:
        load += reading.missing * max(100, spec.target) / 100
        counted += reading.missing
    elif ratio > 1:
        counted += reading.missing + reading.unready
    cautious = _utilisation_ratio(load, counted, spec)
    wish = math.ceil(cautious * counted)
    crossed = (ratio < 1 < cautious) or (cautious < 1 < ratio)
    contrary = (cautious < 1 and wish > current) or (cautious > 1 and wish < current)
    return current if _within(cautious, spec) or crossed or contrary else wish


@njit(cache=True)
def new_memory() -> Memory:
    return np.zeros((5, _RING))


@njit(cache=True, inline="always")
def _highest_wish(memory: Memory, at: float, wish: int, window: float) -> int:
    """Remember a wish. Only those that no later one exceeds are kept, so the oldest is the highest."""
    first, end = int(memory[_ENDS, 0]), int(memory[_ENDS, 1])
    while end > first and memory[_WISH, (end - 1) % _RING] <= wish:
        end -= 1
    while end > first and at - memory[_WISHED_AT, first % _RING] >= window:
        first += 1
    memory[_WISHED_AT, end % _RING], memory[_WISH, end % _RING] = at, wish
    memory[_ENDS, 0], memory[_ENDS, 1] = first, end + 1
    return int(memory[_WISH, first % _RING])


@njit(cache=True, inline="always")
def _growth_limit(spec: HpaSpec, memory: Memory, at: float, current: int) -> int:
    if not spec.behavior:
        return max(2 * current, 4)
    before, change = current, int(memory[_ENDS, 2]) - 1
    while change >= 0 and at - memory[_CHANGED_AT, change % _RING] < spec.up_period:
        before -= int(memory[_CHANGE, change % _RING])
        change -= 1
    return max(current, before + 4, 2 * before)


@njit(cache=True, inline="always")
def sync(spec: HpaSpec, memory: Memory, at: float, current: int, reading: Reading) -> int:
    """One pass of the controller: the replica count that it leaves."""
    if not memory[_ENDS, 1]:  # on first sight the present count is a wish, which delays any scale-down
        _highest_wish(memory, at, current, spec.down_window)
    if current == 0:
        return 0
    if not spec.min_replicas <= current <= spec.max_replicas:
        desired = current
    elif math.isnan(reading.load) or not (spec.by_rate or reading.sampled):
        return current
    else:
        wish = recommend(spec, current, reading)
        desired = _highest_wish(memory, at, wish, spec.down_window)
        if spec.behavior:  # here an earlier wish can hold the count up, but never raise it
            desired = max(wish, min(current, desired))
        if desired > current:
            desired = min(desired, _growth_limit(spec, memory, at, current))
    desired = max(spec.min_replicas, min(spec.max_replicas, desired))
    if desired != current:
        slot = int(memory[_ENDS, 2]) % _RING
        memory[_CHANGED_AT, slot], memory[_CHANGE, slot] = at, desired - current
        memory[_ENDS, 2] += 1
    return desired


class Hpa:
    """One HPA, with what it remembers between syncs."""

    def __init__(self, spec: HpaSpec) -> None:
        self.spec = spec
        self._memory = new_memory()

    def sync(self, at: float, current: int, reading: Reading) -> int:
        return int(
            sync(self.spec, self._memory, float(at), current, reading._replace(load=float(reading.load)))
        )
