"""A scenario: a cluster, its tenants, their work and a schedule of faults.

CPU is in cores, memory in bytes, and times in seconds from the start of the run.
"""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from controlplane.contracts.actions import MIB
from controlplane.contracts.durations import DAY, HOUR
from controlplane.contracts.entities import Mode
from controlplane.contracts.ownership import Role
from controlplane.simulation.faults import Fault
from controlplane.simulation.units import (
    GIB,
    Amount,
    Bytes,
    Capacity,
    Cores,
    Count,
    Name,
    Positive,
    Seconds,
    Share,
    Span,
    Spec,
    Whole,
)

START = 1_767_571_200.0  # every run begins on Monday 5 January 2026, at midnight UTC


class Group(Spec, frozen=True, kw_only=True):
    name: Name
    count: Count = 1  # more than one are called name-1, name-2 and so on

    def names(self) -> list[str]:
        return [self.name] if self.count == 1 else [f"{self.name}-{n + 1}" for n in range(self.count)]


class NodeSpec(Group, frozen=True, kw_only=True):
    zone: str = ""
    cpu: Cores = 8.0
    memory: Capacity = 32.0 * GIB
    labels: dict[str, str] = {}
    taints: tuple[str, ...] = ()


class TenantSpec(Spec, frozen=True, kw_only=True):
    name: Name
    weight: Positive = 1.0
    cpu_limit: Amount | None = None
    reserved_cpu: Amount = 0.0
    budget: Amount | None = None  # money an hour


class ProviderSpec(Spec, frozen=True, kw_only=True):
    cpu: Cores | None = None  # the envelope at the start; None: its maximum
    min_cpu: Amount = 0.0
    max_cpu: Cores | None = None  # None: all nodes
    headroom: Share = 0.1
    cpu_price: Amount = 0.04  # for a core-hour


class Spike(Spec, frozen=True, kw_only=True):
    at: Seconds
    duration: Span
    factor: Amount
    ramp: Seconds = 0.0


class Load(Spec, frozen=True, kw_only=True):
    rate: Amount | None = None  # requests a second; 100 if neither this nor `rates` is given
    rates: tuple[Amount, ...] = ()  # in place of `rate`: one for each step, repeated when they run out
    step: Span = 60.0
    swing: Share = 0.0  # of a wave around the rate
    period: Span = float(DAY)
    peak_at: Seconds = 0.0
    noise: Share = 0.03
    spikes: tuple[Spike, ...] = ()


class ServiceSpec(Group, frozen=True, kw_only=True):
    tenant: Name
    load: Load = Load()
    pod_rps: Positive = 50.0  # at which a pod just meets its latency objective
    replicas: Whole | None = None  # at the start; None: enough for the first load
    min_replicas: Count = 1
    max_replicas: Count = 100
    min_available: Whole = 0
    slo: Annotated[float, Meta(ge=50, lt=100)] = 99.9  # per cent
    startup: Seconds = 60.0
    latency: Span = 0.05  # of an idle pod
    latency_slo: Span = 0.5
    queue: Seconds = 1.0  # the longest wait before a request is dropped
    cpu: Cores = 1.0
    memory: Capacity = 512.0 * MIB
    cpu_used: Cores | None = None  # by a pod at `pod_rps`; None: 80% of `cpu`
    memory_used: Bytes | None = None  # None: 60% of `memory`
    cpu_bounds: tuple[Cores, Cores] | None = None
    memory_bounds: tuple[Capacity, Capacity] | None = None
    node_labels: dict[str, str] = {}
    tolerations: tuple[str, ...] = ()
    one_per_node: bool = False
    mode: Mode = Mode.CONTROL


class Arrivals(Group, frozen=True, kw_only=True):
    tenant: Name
    at: Seconds = 0.0
    every: Seconds = 0.0
    deadline: Span | None = None  # from its arrival


class RequestSpec(Arrivals, frozen=True, kw_only=True):
    cpu: Cores = 1.0
    memory: Bytes = 0.0
    duration: Span


class TaskSpec(Spec, frozen=True, kw_only=True):
    name: Name
    after: tuple[Name, ...] = ()
    cpu: Cores = 1.0
    memory: Bytes = 0.0
    duration: Span


class DagSpec(Arrivals, frozen=True, kw_only=True):
    tasks: Annotated[tuple[TaskSpec, ...], Meta(min_length=1, max_length=2000)]
    concurrency: Count = 4
    max_age: Span | None = None
    accepted: bool = True


class Showcase(Spec, frozen=True, kw_only=True):
    """The role that a scenario is meant to test, and the field of the result's totals that shows it."""

    role: Role
    outcome: Literal["good_share", "on_time_share", "provider_cost"]


class Scenario(Spec, frozen=True, kw_only=True):
    name: Name
    description: str = ""
    version: Count = 1  # raise it when the numbers change
    synthetic: bool = True  # False when the work comes from a recorded trace
    shows: Showcase | None = None
    duration: Span = float(HOUR)
    tick: Span = 15.0
    history: Seconds = 0.0  # of load before the start, which the forecasts learn from
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    jitter: Annotated[float, Meta(ge=0, le=0.9)] = 0.1  # of batch arrivals and run times
    provider: ProviderSpec = ProviderSpec()
    nodes: Annotated[tuple[NodeSpec, ...], Meta(min_length=1)]
    tenants: Annotated[tuple[TenantSpec, ...], Meta(min_length=1)]
    services: tuple[ServiceSpec, ...] = ()
    requests: tuple[RequestSpec, ...] = ()
    dags: tuple[DagSpec, ...] = ()
    faults: tuple[Fault, ...] = ()

    @property
    def ticks(self) -> int:
        return round(self.duration / self.tick)

    @property
    def max_cpu(self) -> float:
        return self.provider.max_cpu or sum(node.cpu * node.count for node in self.nodes)


def members[G: Group](groups: Iterable[G]) -> dict[str, G]:
    """Each member of each group on its own, by name."""
    return {name: replace(group, name=name, count=1) for group in groups for name in group.names()}
