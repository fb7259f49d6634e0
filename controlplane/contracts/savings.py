"""A namespace's workloads, ranked by what could be saved. Every figure is modelled, not measured."""

from msgspec import Struct


class Saving(Struct, frozen=True, kw_only=True):
    workload: str
    run: int | None  # its own replay
    policy: str
    saved_a_month: float  # money in 30 days; negative where the objective needs more pods than ran
    saved_share: float
    actual_pods: float  # on average
    pods: float
    actual_served_share: float
    served_share: float
    slo_met: bool
    cautions: tuple[str, ...]


class Skipped(Struct, frozen=True, kw_only=True):
    workload: str
    reason: str


class Savings(Struct, frozen=True, kw_only=True):
    namespace: str
    verdict: str
    basis: str = "modelled"
    assumptions: tuple[str, ...]
    ranking: tuple[Saving, ...]  # the largest first
    skipped: tuple[Skipped, ...]
