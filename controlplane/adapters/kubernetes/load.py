"""A workload's CPU and memory, from the samples of the pods that it owns."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from controlplane.adapters.kubernetes.objects import Key, Pod, PodSpec
from controlplane.adapters.kubernetes.pods import lasting, seconds, steady
from controlplane.adapters.kubernetes.quantity import amount
from controlplane.contracts.entities import MAX_METRIC_AGE
from controlplane.contracts.samples import Sample

WARM_UP = 300.0  # for this long, a pod's CPU may be the cost of starting, and not of load
BURNING = 1.5  # times the busiest of its elders
NOISE = 0.02  # cores; idle pods differ by any factor
THROTTLED = 0.95  # of a CPU limit


class Load(NamedTuple):
    at: float
    cores: float  # of all pods
    pods: int  # that were counted
    memory: float | None  # of the fullest
    saturated: bool
    doubted: bool


class _Reading(NamedTuple):
    born: float
    cores: float
    throttled: bool
    sample: Sample


def unmetered(spec: PodSpec) -> list[str]:
    """Containers with no CPU request beside others that have one.

    Their use says nothing of how full a pod is.
    """
    if amount(spec.resources.requests, "cpu") or not steady(spec, "cpu"):
        return []
    return [one.name for one in lasting(spec) if not amount(one.resources.requests, "cpu")]


def measure(
    pods: Sequence[Pod], samples: Mapping[Key, Sample], served: Collection[str], left_at: float, now: float
) -> Load | None:
    """`served` holds the uids of pods that have been ready: one that fails under load still counts.

    `left_at` is when a pod last went. Samples that began before then lack the load that it carried.
    """
    readings, doubted = [], False
    for pod in pods:
        born, ready = seconds(pod.metadata.creation_timestamp), pod.status.condition("Ready")
        young = now - born < WARM_UP
        if pod.status.phase != "Running" or (young and pod.metadata.uid not in served):
            continue
        sample = samples.get(pod.key)
        ready_at = seconds(ready.last_transition_time) if young and ready.status == "True" else 0.0
        if sample and abs(now - sample.at) <= MAX_METRIC_AGE and sample.at - sample.window >= ready_at:
            readings.append(_read(pod.spec, born, sample))
        else:
            doubted = True
    if not readings:
        return None
    readings = _without_start_up(sorted(readings, key=lambda one: one[:2]), now)
    memories = [[use.memory for use in one.sample.containers.values()] for one in readings]
    return Load(
        at=max(one.sample.at for one in readings),
        # Pods with no sample add nothing. Most are new, and the samples of the others still hold their share.
        cores=sum(one.cores for one in readings),
        pods=len(readings),
        memory=max((sum(filter(None, uses)) for uses in memories if None not in uses), default=None),
        saturated=2 * sum(one.throttled for one in readings) > len(readings),
        doubted=doubted
        or any(one.sample.warned or one.sample.at - one.sample.window < left_at for one in readings),
    )


def _read(spec: PodSpec, born: float, sample: Sample) -> _Reading:
    skipped = unmetered(spec)
    used = {name: use.cpu for name, use in sample.containers.items() if name not in skipped}
    limits = [(used.get(one.name, 0.0), amount(one.resources.limits, "cpu")) for one in lasting(spec)]
    limits.append((sum(used.values()), amount(spec.resources.limits, "cpu")))
    return _Reading(
        born, sum(used.values()), any(0 < THROTTLED * limit <= use for use, limit in limits), sample
    )


def _without_start_up(oldest_first: list[_Reading], now: float) -> list[_Reading]:
    """A young pod that burns far more than its elders counts as one of them.

    Real load would reach them too.
    """
    settled = sum(now - one.born >= WARM_UP for one in oldest_first)
    count = settled or max(1, len(oldest_first) // 2)
    elders = [one.cores for one in oldest_first[:count]]
    ceiling, usual = BURNING * max(elders) + NOISE, fmean(elders)
    return [
        one if one.cores <= ceiling else _Reading(one.born, usual, False, one.sample._replace(warned=True))
        for one in oldest_first
    ]
