"""What a simulation reports. Every figure here is modelled: the simulator does not testify."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from controlplane.contracts.ownership import Role
from controlplane.contracts.trace import Series


class Work(Struct, kw_only=True):
    """What became of one batch request or one whole DAG. Times are Unix seconds."""

    name: str
    kind: Literal["request", "dag"]
    tenant: str
    offered_at: float
    deadline: float | None = None
    started_at: float | None = None
    finished_at: float | None = None  # of an unfinished DAG: when its latest task ended
    status: Literal["unfinished", "done", "rejected", "expired"] = "unfinished"

    @property
    def on_time(self) -> bool:
        return self.status == "done" and (self.deadline is None or (self.finished_at or 0) <= self.deadline)


@dataclass(frozen=True, eq=False)
class Timeline:
    """One row for each tick, which covers `tick` seconds from `start + row * tick`."""

    start: float
    tick: float
    services: tuple[str, ...]
    tenants: tuple[str, ...]  # of each service
    # A column for each service. Requests are counts: good at once, late from the queue, or failed.
    offered: Series
    good: Series
    late: Series
    failed: Series
    latency: Series  # NaN when no pod served
    replicas: Series
    ready: Series
    service_cpu: Series  # requested
    # One value for the whole cluster.
    envelope_cpu: Series
    allocated_cpu: Series  # services and admitted batch work
    used_cpu: Series
    cpu_price: Series  # for a core-hour
    work: tuple[Work, ...]


class Outcomes(Struct, kw_only=True):
    """Of one tenant's work, or of everyone's. A share is None where nothing was offered."""

    offered: float
    good: float
    good_share: float | None
    batch_offered: int  # requests and whole DAGs
    batch_on_time: int
    batch_rejected: int
    on_time_share: float | None


class Totals(Outcomes, kw_only=True):
    envelope_core_hours: float
    allocated_core_hours: float
    used_core_hours: float
    provider_cost: float  # of the envelope
    customer_cost: float  # of what was allocated


class RoleCount(Struct):
    proposed: int  # advice counts
    selected: int
    baseline: bool  # its plain stand-in ran


class FaultSpan(Struct, kw_only=True):
    kind: str
    targets: tuple[str, ...]
    start: float
    end: float


class Incident(Struct, kw_only=True):
    """Something that a role could not put right by itself."""

    role: Role
    subject: str
    incident: str
    reason: str
    start: float
    end: float | None = None  # None: still open


class SimulationResult(Struct, kw_only=True):
    evidence: Literal["modelled"] = "modelled"
    scenario: str
    version: int
    synthetic: bool
    seed: int
    policy: Literal["coordinated", "hpa"]
    start: float
    end: float
    roles: dict[Role, RoleCount]
    totals: Totals
    tenants: dict[str, Outcomes]
    faults: list[FaultSpan]
    incidents: list[Incident]
    unresolved_writes: int
    digest: str  # of the final state: equal runs have equal digests
