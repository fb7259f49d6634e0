"""The nine observations. An agent in training and a trained one in a replay see through this same code."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from controlplane.contracts.entities import FULL_POD, Node, Service
from controlplane.contracts.reward import Reading, Thresholds, read_service

CHANGES = (-2, -1, 0, 1, 2)  # by action
STEP = 60.0  # seconds from one action to the next, unless pods or metrics are late

# A trace has only requests, so usage is modelled from them, in percent.
FULL_POD_CPU = 100 * FULL_POD
IDLE_MEMORY, MEMORY_FOR_CPU = 35.0, 0.25


class Observation(NamedTuple):
    cpu_usage: float
    memory_usage: float
    cpu_available: float
    memory_available: float
    current_replicas: float
    unschedulable_replicas: float
    replica_trend: float
    time_since_last_scale: float
    resource_pressure_score: float


def read(service: Service, now: float) -> Reading:
    """Measured usage if the service has pods to measure, and else what its load implies."""
    ready, usage = service.ready, service.measured(now)
    if service.pods or not ready or usage is None or usage.demand is None:
        return read_service(service, now)
    cpu = FULL_POD_CPU * usage.demand / (ready * service.pod_capacity)
    memory = min(100.0, IDLE_MEMORY + MEMORY_FOR_CPU * cpu)
    return Reading(cpu, memory, service.replicas, ready, ready, service.min_replicas)


def step_is_over(reading: Reading, elapsed: float, timeout: float) -> bool:
    settled = reading.ready >= reading.desired and reading.cpu is not None and reading.memory is not None
    return elapsed >= STEP and (settled or elapsed >= timeout)


class Senses:
    """Remembers what the trend and the time since the last change are counted from."""

    def __init__(self, limits: Thresholds, room: int, now: float) -> None:
        self.scaled_at = now
        self._limits = limits
        self._room = room  # the pods that the cluster is taken to hold, where no node is measured
        self._replicas: int | None = None

    def observe(self, reading: Reading, now: float, nodes: Collection[Node] = ()) -> Observation | None:
        """None if a usage is missing."""
        cpu, memory = reading.cpu, reading.memory
        if cpu is None or memory is None:
            return None
        filled = reading.ready / self._room
        used = (_node_usage(nodes) if nodes else None) or (min(100.0, cpu) * filled, memory * filled)
        before, self._replicas = self._replicas, reading.desired
        pressure = _above(cpu, self._limits.cpu.target[1]) + _above(memory, self._limits.memory.target[1])
        return Observation(
            cpu,
            memory,
            max(0.0, 100 - used[0]),
            max(0.0, 100 - used[1]),
            reading.desired,
            0 if before is None else reading.unschedulable,
            0.0 if before is None else math.tanh((reading.desired - before) / 5),
            min(1.0, (now - self.scaled_at) / 300),
            min(1.0, pressure / 2),
        )


def _above(usage: float, target: float) -> float:
    return (usage - target) / max(1.0, 100 - target) if usage > target else 0.0


def _node_usage(nodes: Iterable[Node]) -> tuple[float, float] | None:
    """In percent, over the measured nodes that take ordinary pods."""
    rows = [
        (node.cpu_used, node.cpu, node.memory_used, node.memory)
        for node in nodes
        if node.ready
        and node.cpu
        and node.memory
        and node.cpu_used is not None
        and node.memory_used is not None
        if not any("control-plane" in taint for taint in node.taints)
    ]
    if not rows:
        return None
    cpu_used, cpu, memory_used, memory = map(sum, zip(*rows, strict=True))
    return 100 * cpu_used / cpu, 100 * memory_used / memory
