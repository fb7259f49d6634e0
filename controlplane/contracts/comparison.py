"""The result of a replay. Every figure in it is modelled, not measured."""

from typing import Literal

from msgspec import Struct


class PolicyOutcome(Struct, frozen=True, kw_only=True):
    policy: str
    description: str
    served_share: float
    failed_requests: float
    slo_met: bool
    mean_pods: float
    pod_hours: float
    idle_pod_hours: float
    cost: float
    changes: int
    changes_a_day: float


class FrontierPoint(Struct, frozen=True, kw_only=True):
    """An HPA setting that no other beats on both cost and failures."""

    metric: Literal["cpu", "rate"]
    target: int
    down_window: float
    min_replicas: int
    failed_share: float
    pod_hours: float
    idle_pod_hours: float
    cost: float


class Response(Struct, frozen=True, kw_only=True):
    """What one policy did about one spike."""

    pods_before: int
    peak_pods: int
    failed_requests: float
    seconds_short: float
    idle_pod_hours: float


class Spike(Struct, frozen=True, kw_only=True):
    start: float
    end: float
    rate_before: float
    peak_rate: float
    responses: dict[str, Response]


class Setup(Struct, frozen=True, kw_only=True):
    """The settings in force, assumed ones included."""

    trace: str  # also the name of the service in the run's records
    trace_digest: str
    synthetic: bool
    start: float  # of the scored period
    end: float
    warmup: float
    missing_hours: float
    requests: float
    pod_rps: float
    startup: float
    slo: float
    min_replicas: int
    max_replicas: int
    pod_hour_price: float
    signal: str
    metric_lag: float


class Comparison(Struct, frozen=True, kw_only=True):
    verdict: str
    standing: Literal["win", "tie", "loss", "unavailable"]
    basis: str = "modelled"
    setup: Setup
    understood: tuple[str, ...]  # what the reader made of the input
    assumptions: tuple[str, ...]
    outcomes: tuple[PolicyOutcome, ...]
    idle_ratio: float | None = None  # the best HPA's idle pod time over ours, at the same failed share
    failed_ratio: float | None = None  # its failed requests over ours, at the same cost
    settings_tried: int = 0
    frontier: tuple[FrontierPoint, ...] = ()
    manifest: str | None = None  # of the tuned HPA, as YAML
    spikes: tuple[Spike, ...] = ()
