"""What the evaluator finds. Each report is stored as the body of an evaluation record of its `KIND`."""

from typing import ClassVar, Literal

from msgspec import Struct

from controlplane.contracts.experiments import OutcomeName
from evaluation.evaluator.outcomes import Basis
from evaluation.evaluator.seal import Seal

Verdict = Literal["accepted", "rejected", "inconclusive"]
Arm = Literal["candidate", "baseline"]
ARMS: tuple[Arm, Arm] = ("candidate", "baseline")


class Report(Struct, frozen=True, kw_only=True):
    KIND: ClassVar[str]


class Percentiles(Report, frozen=True, kw_only=True):
    """In seconds. `None` where the request at that rank never got a good answer."""

    p50: float | None = None
    p95: float | None = None
    p99: float | None = None


class TenantOutcomes(Report, frozen=True, kw_only=True):
    tenant: str
    offered: int
    good: int
    good_share: float


class ProviderOutcomes(Report, frozen=True, kw_only=True):
    allocated_core_hours: float | None = None
    used_core_hours: float | None = None
    cost: float | None = None
    energy_kwh: float | None = None


class LedgerReport(Report, frozen=True, kw_only=True):
    KIND = "ledger"
    basis: Basis = "measured"
    latency_slo: float
    offered: int  # = good + late + rejected + failed + unfinished
    good: int
    late: int
    rejected: int
    failed: int
    unfinished: int
    good_share: float | None
    latency: Percentiles  # of all offered requests
    answered_latency: Percentiles  # of the good and the late ones alone
    deadlines: int
    on_time_share: float | None
    fairness: float | None
    tenants: tuple[TenantOutcomes, ...]  # worst served first
    statuses: dict[str, int]
    start: float | None
    end: float | None
    provider: ProviderOutcomes
    digest: str  # SHA-256 of the file
    sealed: bool  # the file is as `load` wrote it
    doubts: tuple[str, ...] = ()  # why the ledger is not complete evidence
    notes: tuple[str, ...] = ()


class Description(Report, frozen=True, kw_only=True):
    """One arm's outcome over its runs."""

    runs: int
    mean: float
    median: float
    deviation: float | None
    least: float
    most: float


class Interval(Report, frozen=True, kw_only=True):
    low: float
    high: float
    confidence: float
    method: str


class Comparison(Report, frozen=True, kw_only=True):
    """Gains are in the outcome's unit, and positive when the candidate is better."""

    outcome: OutcomeName
    purpose: Literal["primary", "guard", "described"]
    candidate: Description | None
    baseline: Description | None
    gain: float | None
    interval: Interval | None
    threshold: float | None = None  # that the whole interval must clear
    finding: Literal["met", "missed", "undecided", "unavailable"] | None = None
    note: str = ""  # why there is no interval


class Reaction(Report, frozen=True, kw_only=True):
    """What one controller did, and what customers saw, from a fault's start to the end of its window."""

    first_action_after: float | None  # seconds
    actions: tuple[tuple[float, str, str], ...]  # seconds after the start, role, text; the first few
    action_count: int
    bad_requests: float  # failed or late
    worst_good_share: float | None  # of any tick
    recovered_after: float | None  # seconds; 0 if service never suffered, None if it had not recovered
    cost: float


class FaultResponse(Report, frozen=True, kw_only=True):
    kind: str
    targets: tuple[str, ...]
    at: float  # Unix time
    until: float
    seed: int
    candidate: Reaction
    baseline: Reaction


class Assessment(Report, frozen=True, kw_only=True):
    KIND = "experiment"
    name: str
    registration: str  # its digest
    basis: Basis
    synthetic: bool
    workload: str
    candidate: str
    baseline: str
    seeds: tuple[int, ...]
    verdict: Verdict
    summary: str
    comparisons: tuple[Comparison, ...]  # the primary outcome first, then the guards
    doubts: tuple[str, ...] = ()
    responses: tuple[FaultResponse, ...] = ()
    files: dict[str, str] = {}  # the SHA-256 of each ledger and accounting file behind it


class Attempt(Report, frozen=True, kw_only=True):
    """A measured run. It is recorded when it begins, and again with its seal when it ends."""

    KIND = "attempt"
    registration: str
    arm: Arm
    seed: int
    seal: Seal | None = None


class Contribution(Report, frozen=True, kw_only=True):
    """The whole team is the candidate; the baseline has this role's safe stand-in."""

    role: str
    scenario: str
    experiment: str  # its name
    verdict: Verdict
    summary: str
    comparison: Comparison


class RoleAssessment(Report, frozen=True, kw_only=True):
    KIND = "roles"
    basis: Basis = "modelled"
    confidence: float  # that all the intervals hold together
    seeds: tuple[int, ...]
    contributions: tuple[Contribution, ...]
    summary: str
