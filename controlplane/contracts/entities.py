"""What a backend reports. CPU is in cores, memory in bytes, times in Unix seconds.

`None` is a measurement that is missing. It is never read as zero.
"""

from enum import StrEnum
from typing import ClassVar

from msgspec import Struct

# A measurement older than this is as good as missing.
MAX_METRIC_AGE = 180.0
OOM_FRESH_FOR = 600.0  # twice the longest pause between a crashing pod's restarts
FULL_POD = 0.8  # of its CPU request, where no latency says when a pod is full
USUAL_MAX_REPLICAS, MOST_REPLICAS = 400, 100_000


class Kind(StrEnum):
    SERVICE = "service"
    NODE = "node"
    TENANT = "tenant"
    ENVELOPE = "envelope"
    REQUEST = "request"
    DAG = "dag"
    POD = "pod"  # only pods that wait for their first placement; running ones belong to their service

    def key(self, name: str) -> str:
        """The name under which a resource is journalled, cited and locked."""
        return self._value_ + "/" + name  # formatting an enum is slow, and every cycle makes many keys


class Mode(StrEnum):
    ADVISE = "advise"
    CONTROL = "control"
    PAUSED = "paused"
    PROTECTED = "protected"  # system namespaces, traffic generators, collectors and the product itself


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An immutable value. Derive a changed one with `msgspec.structs.replace`."""


class Entity(Record, frozen=True, kw_only=True):
    kind: ClassVar[Kind]
    name: str
    tenant: str = ""
    mode: Mode = Mode.ADVISE
    version: str = ""  # the backend's own precondition for a write to this object
    vetoes: dict[str, str] = {}  # action name -> why the backend rules it out, such as a VPA or a PDB

    @property
    def key(self) -> str:
        return self.kind.key(self.name)


class Usage(Record, frozen=True, kw_only=True):
    """One measurement of a service."""

    at: float
    demand: float | None  # offered load, in the unit of `Service.pod_capacity`
    saturated: bool = False  # demand is only a lower bound
    doubted: bool = False  # the source warned, or some pods had no sample
    served_share: float | None = None
    latency: float | None = None
    cpu: float | None = None  # mean of the ready pods
    memory: float | None = None  # of the fullest pod


class Constraints(Record, frozen=True, kw_only=True):
    """Where a pod may run."""

    node_labels: dict[str, str] = {}
    tolerations: tuple[str, ...] = ()
    one_per_node: bool = False
    nodes: tuple[str, ...] | None = None  # set by a backend that has richer rules and applied them itself


class Replica(Record, frozen=True, kw_only=True):
    """One pod of a service."""

    name: str
    node: str | None = None
    ready: bool = True
    started_at: float = 0.0
    restarts: int = 0
    crash_looping: bool = False
    version: str = ""


class OomKill(Record, frozen=True, kw_only=True):
    """Kept on the service, because the pod may be gone before anyone looks."""

    at: float
    memory: float  # the `Service.memory` at which it died


class Service(Entity, frozen=True, kw_only=True):
    kind: ClassVar[Kind] = Kind.SERVICE
    replicas: int  # asked for, with our own unfinished writes counted in
    ready: int
    unschedulable: int = 0
    min_replicas: int = 1
    max_replicas: int = USUAL_MAX_REPLICAS
    slo: float = 0.999  # the share of requests to serve
    latency_slo: float | None = None
    startup: float = 60.0
    pod_capacity: float = 1.0  # the demand at which one pod is full
    unit: str = "req/s"
    timezone: str = "UTC"
    usage: Usage | None = None
    cpu: float = 0.0  # one pod's request; 0 where it is not known
    memory: float = 0.0
    cpu_limit: float | None = None  # of one pod
    memory_limit: float | None = None  # at which a pod is killed
    cpu_bounds: tuple[float, float] | None = None  # None: the size is not ours to change
    memory_bounds: tuple[float, float] | None = None
    oom: OomKill | None = None  # the latest
    pods: tuple[Replica, ...] = ()
    constraints: Constraints = Constraints()
    min_available: int = 0  # from its disruption budget
    rolling_out: bool = False
    scaler: str | None = None  # another writer of replicas, which we have not adopted
    has_net: bool = False  # an adopted HPA goes on scaling it if we die
    notes: tuple[str, ...] = ()  # what the collector wants an operator to know

    def measured(self, now: float) -> Usage | None:
        """The latest measurement, if it has a demand and is fresh enough to act on."""
        usage = self.usage
        if usage is None or usage.demand is None or now - usage.at > MAX_METRIC_AGE:
            return None
        return usage

    def short_of_memory(self, now: float) -> bool:
        """A pod was killed lately at the present size. A kill at a smaller size has had its answer."""
        oom = self.oom
        if oom is None or oom.memory < self.memory:
            return False
        return now - oom.at <= max(OOM_FRESH_FOR, 4 * self.startup)  # outlasts the longest cooldown


class Resident(Record, frozen=True, kw_only=True):
    """A pod as its node sees it."""

    pod: str
    tenant: str
    service: str | None = None
    cpu: float = 0.0
    memory: float = 0.0
    cpu_used: float | None = None


class Node(Entity, frozen=True, kw_only=True):
    kind: ClassVar[Kind] = Kind.NODE
    zone: str = ""
    ready: bool = True  # and not cordoned
    cpu: float
    memory: float
    allocated_cpu: float = 0.0
    allocated_memory: float = 0.0
    labels: dict[str, str] = {}
    taints: tuple[str, ...] = ()
    residents: tuple[Resident, ...] = ()
    measured_at: float | None = None
    cpu_used: float | None = None
    memory_used: float | None = None
    pressure: bool = False  # the node itself reports trouble


class Tenant(Entity, frozen=True, kw_only=True):
    kind: ClassVar[Kind] = Kind.TENANT
    weight: float = 1.0
    envelope: str | None = None
    cpu_limit: float | None = None
    reserved_cpu: float = 0.0
    allocated_cpu: float = 0.0  # its services' replicas and its admitted requests
    budget: float | None = None  # money an hour
    cpu_price: float = 0.0  # money for a core-hour, now


class Envelope(Entity, frozen=True, kw_only=True):
    """The CPU that the provider holds ready for one or more tenants."""

    kind: ClassVar[Kind] = Kind.ENVELOPE
    cpu: float
    min_cpu: float = 0.0
    max_cpu: float
    headroom: float = 0.1  # share kept free above what is committed
    allocated_cpu: float = 0.0  # services' replicas
    admitted_cpu: float = 0.0  # admitted requests
    reserved_cpu: float = 0.0  # reservations that their tenants are not using
    measured_at: float | None = None

    @property
    def committed_cpu(self) -> float:
        return self.allocated_cpu + self.admitted_cpu + self.reserved_cpu


class RequestState(StrEnum):
    OFFERED = "offered"
    QUEUED = "queued"
    ADMITTED = "admitted"


class Request(Entity, frozen=True, kw_only=True):
    """Batch work that asks for capacity. It leaves the snapshot when it ends or is rejected."""

    kind: ClassVar[Kind] = Kind.REQUEST
    state: RequestState = RequestState.OFFERED
    cpu: float
    memory: float = 0.0
    offered_at: float
    duration: float | None = None
    deadline: float | None = None
    dag: str | None = None
    needs_placement: bool = False  # by us, so it is admitted only when a node has room


class TaskState(StrEnum):
    WAITING = "waiting"
    RUNNABLE = "runnable"  # offered to admission, or running
    DONE = "done"
    FAILED = "failed"


class Task(Record, frozen=True, kw_only=True):
    name: str
    after: tuple[str, ...] = ()
    state: TaskState = TaskState.WAITING
    duration: float | None = None
    cpu: float = 0.0


class Dag(Entity, frozen=True, kw_only=True):
    kind: ClassVar[Kind] = Kind.DAG
    accepted: bool = True
    tasks: tuple[Task, ...]
    concurrency: int = 4
    offered_at: float
    deadline: float | None = None
    max_age: float | None = None

    def expired(self, now: float) -> bool:
        too_old = self.max_age is not None and now - self.offered_at > self.max_age
        return too_old or (self.deadline is not None and now > self.deadline)


class WaitingPod(Entity, frozen=True, kw_only=True):
    kind: ClassVar[Kind] = Kind.POD
    service: str | None = None
    request: str | None = None
    cpu: float
    memory: float = 0.0
    constraints: Constraints = Constraints()
    since: float
