"""The seven-part reward. It describes the observation after a transition, and decides nothing."""

from typing import NamedTuple

from controlplane.contracts.entities import Record, Service
from controlplane.contracts.errors import InputError

# Points for each percent above the target, moderate, warning and limit thresholds. They stack.
CPU_RATES = (1.0, 2.0, 5.0, 10.0)
MEMORY_RATES = (0.8, 1.5, 4.0, 8.0)
CRITICAL_REWARD = -10.0


class Zones(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The thresholds of one resource, in percent of a pod's size."""

    target: tuple[float, float] = (20.0, 70.0)
    moderate: float = 80.0
    warning: float = 95.0
    limit: float = 100.0
    efficient: float = 30.0  # a single replica earns a bonus above this
    low: float = 10.0  # growth is penalised below this

    def __post_init__(self) -> None:
        if not 0 <= self.target[0] <= self.target[1] <= self.limit:
            raise InputError(f"a target range must rise from 0 or more to {self.limit:g} or less")
        if not self.moderate <= self.warning <= self.limit:
            raise InputError("the moderate, warning and limit thresholds must rise in that order")


class Thresholds(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    cpu: Zones = Zones()
    memory: Zones = Zones(efficient=20.0)
    small_action: int = 5
    medium_action: int = 10
    large_action: int = 20
    reliable_metrics: float = 0.9


DEFAULTS = Thresholds()


class Reading(NamedTuple):
    """One service after a transition. Usage is in percent, and None where it was not measured."""

    cpu: float | None
    memory: float | None
    desired: int
    ready: int
    with_metrics: int  # ready pods that reported usage
    min_replicas: int = 1

    @property
    def unschedulable(self) -> int:
        return max(0, self.desired - self.ready)

    @property
    def not_fetchable(self) -> int:
        return max(0, self.ready - self.with_metrics)

    @property
    def reliability(self) -> float:
        return self.with_metrics / max(1, self.ready)


class Breakdown(NamedTuple):
    performance_score: float
    resource_efficiency: float
    scaling_appropriateness: float
    cluster_health: float
    stability_bonus: float
    metrics_penalty: float
    critical_override: float

    @property
    def total(self) -> float:
        return sum(self)


def read_service(service: Service, now: float) -> Reading:
    """Usage is a share of the pod's limit, or of its request where it has no limit."""
    usage, cpu, memory = service.measured(now), None, None
    if usage and not usage.doubted:
        cpu = _percent(usage.cpu, service.cpu_limit or service.cpu)
        memory = _percent(usage.memory, service.memory_limit or service.memory)
    return Reading(cpu, memory, service.replicas, service.ready, service.ready, service.min_replicas)


def _percent(used: float | None, size: float) -> float | None:
    return 100 * used / size if used is not None and size else None


def reward(reading: Reading, change: int, limits: Thresholds = DEFAULTS) -> Breakdown | None:
    """None if a usage is missing. `change` is what was asked for, even if a bound or a guard stopped it."""
    cpu, memory = reading.cpu, reading.memory
    if cpu is None or memory is None or not (cpu >= 0 and memory >= 0):  # the comparison also catches NaN
        return None
    critical = cpu > limits.cpu.limit or memory > limits.memory.limit
    parts = (
        _performance(cpu, memory, limits),
        _efficiency(cpu, memory, reading, limits),
        0.0 - _misdirection(cpu, memory, reading.ready, change, limits) - _oversize(abs(change), limits),
        _health(reading.unschedulable, critical),
        _stability(abs(change), limits),
        float(reading.reliability >= limits.reliable_metrics) - min(5, reading.not_fetchable),
    )
    total = sum(parts)
    return Breakdown(*parts, CRITICAL_REWARD - total if critical and total > 0 else 0.0)


def _excess(usage: float, zones: Zones, rates: tuple[float, ...]) -> float:
    if usage <= zones.target[1]:
        return 0.0
    tiers = (zones.target[1], zones.moderate, zones.warning, zones.limit)
    return sum(rate * (usage - tier) for rate, tier in zip(rates, tiers, strict=True) if usage > tier)


def _performance(cpu: float, memory: float, limits: Thresholds) -> float:
    score = 0.0 - _excess(cpu, limits.cpu, CPU_RATES) - _excess(memory, limits.memory, MEMORY_RATES)
    if cpu >= limits.cpu.limit or memory >= limits.memory.limit:
        return score
    (cpu_low, cpu_high), (memory_low, memory_high) = limits.cpu.target, limits.memory.target
    score += (0, 12, 25)[int(cpu_low <= cpu <= cpu_high) + int(memory_low <= memory <= memory_high)]
    return score + 3 * (1 - abs(cpu - memory) / 100) if cpu > 0 and memory > 0 else score


def _efficiency(cpu: float, memory: float, reading: Reading, limits: Thresholds) -> float:
    score = (
        5.0 if reading.ready == 1 and cpu > limits.cpu.efficient and memory > limits.memory.efficient else 0.0
    )
    if reading.ready > reading.min_replicas:
        for usage, low, rate in ((cpu, limits.cpu.target[0], 2.0), (memory, limits.memory.target[0], 1.5)):
            if usage < low:
                score -= reading.ready * (low - usage) / low * rate
    return score


def _misdirection(cpu: float, memory: float, ready: int, change: int, limits: Thresholds) -> float:
    if change >= 0:
        return 3.0 * change if cpu < limits.cpu.low and memory < limits.memory.low and ready > 2 else 0.0
    if cpu > limits.cpu.limit or memory > limits.memory.limit:
        return -10.0 * change
    if cpu > limits.cpu.warning or memory > limits.memory.warning:
        return -5.0 * change
    return -3.0 * change if cpu > limits.cpu.target[1] or memory > limits.memory.target[1] else 0.0


def _oversize(size: int, limits: Thresholds) -> float:
    if size > limits.large_action:
        return float(size)
    return size / 2 if size > limits.medium_action else 0.0


def _health(unschedulable: int, critical: bool) -> float:
    if unschedulable:
        return -min(50.0, unschedulable * 5 + float(unschedulable**1.5))
    return 0.0 if critical else 5.0


def _stability(size: int, limits: Thresholds) -> float:
    if size <= limits.small_action:
        return 3.0 if size else 2.0
    return 1.0 if size <= limits.medium_action else 0.0
