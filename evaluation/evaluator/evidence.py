"""One run's outcomes, recomputed from what was offered, what came of it and what was held meanwhile."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from controlplane.contracts.experiments import OutcomeName
from controlplane.contracts.trace import Series
from evaluation.evaluator.accounting import Accounting
from evaluation.evaluator.ledger import NEVER, Ledger
from evaluation.evaluator.outcomes import Basis, fairness, share
from evaluation.evaluator.reports import LedgerReport, Percentiles, ProviderOutcomes, TenantOutcomes
from evaluation.evaluator.seal import Seal
from evaluation.evaluator.statuses import Fate

WINDOWS = 240
SECOND = 1_000_000


class Evidence(Struct, frozen=True, kw_only=True):
    """All that a verdict may use of a run."""

    basis: Basis
    totals: dict[OutcomeName, float | None]
    # For an outcome that adds up over time: one value for each equal window, whose mean is the total.
    windows: dict[OutcomeName, list[float]] = {}
    requests: int | None = None  # in its ledger
    doubts: tuple[str, ...] = ()


def over_time(
    offered: NDArray[Any], good: NDArray[Any], spent: Mapping[OutcomeName, Series]
) -> dict[OutcomeName, list[float]]:
    windows = {outcome: amounts * len(amounts) for outcome, amounts in spent.items()}
    if (total := share(good.sum(), offered.sum())) is not None:
        # A ratio, made linear, so that a busy window weighs more than a quiet one.
        windows["good_share"] = total + (good - total * offered) / offered.mean()
    return {outcome: values.tolist() for outcome, values in windows.items()}


def evaluate_ledger(
    ledger: Ledger, latency_slo: float, digest: str, seal: Seal | None, accounting: Accounting | None = None
) -> tuple[LedgerReport, Evidence]:
    good = ledger.latency <= round(latency_slo * SECOND)
    offered, good_count = len(good), int(good.sum())
    doubts = list(seal.doubts if seal else ())
    whole = seal is None or seal.digest is not None  # otherwise the slowest requests are the missing ones
    start = end = None
    spent: dict[OutcomeName, Series] = {}
    windows: dict[OutcomeName, list[float]] = {}
    if offered:
        first, last = int(ledger.offered_at.min()), int(ledger.offered_at.max())
        start, end = first / SECOND, last / SECOND
        if accounting and (gap := accounting.gap(start, end)):
            doubts.append(gap)
        elif accounting:
            spent = accounting.split(np.linspace(start, end, WINDOWS + 1))
        counts = (
            np.histogram(times, WINDOWS, (first, max(last, first + WINDOWS)))[0]
            for times in (ledger.offered_at, ledger.offered_at[good])
        )
        windows = over_time(next(counts), next(counts), spent)
    else:
        doubts.append("The ledger has no requests.")
    tenants, latencies = _tenants(ledger, good), np.sort(ledger.latency)
    answered = ledger.fates[Fate.ANSWERED]
    report = LedgerReport(
        latency_slo=latency_slo,
        offered=offered,
        good=good_count,
        late=answered - good_count,
        rejected=ledger.fates[Fate.REJECTED],
        failed=ledger.fates[Fate.FAILED],
        unfinished=ledger.fates[Fate.UNFINISHED],
        good_share=share(good_count, offered) if whole else None,
        latency=_percentiles(latencies) if whole else Percentiles(),
        answered_latency=_percentiles(latencies[:answered]),
        deadlines=ledger.deadlines,
        on_time_share=share(ledger.on_time, ledger.deadlines),
        fairness=fairness([tenant.good_share for tenant in tenants]),
        tenants=tuple(tenants),
        statuses=dict(sorted(ledger.statuses.items(), key=lambda item: (-item[1], item[0]))),
        start=start,
        end=end,
        provider=ProviderOutcomes(**{name: float(parts.sum()) for name, parts in spent.items()}),
        digest=digest,
        sealed=seal is not None and whole,
        doubts=tuple(doubts),
        notes=tuple(ledger.notes),
    )
    return report, Evidence(
        basis="measured", totals=totals_of(report), windows=windows, requests=offered, doubts=report.doubts
    )


def totals_of(report: LedgerReport) -> dict[OutcomeName, float | None]:
    provider = report.provider
    return {
        "good_share": report.good_share,
        "on_time_share": report.on_time_share,
        "fairness": report.fairness,
        "latency_p50": report.latency.p50,
        "latency_p95": report.latency.p95,
        "latency_p99": report.latency.p99,
        "allocated_core_hours": provider.allocated_core_hours,
        "used_core_hours": provider.used_core_hours,
        "cost": provider.cost,
        "energy_kwh": provider.energy_kwh,
    }


def _tenants(ledger: Ledger, good: NDArray[np.bool_]) -> Sequence[TenantOutcomes]:
    offered, served = (
        np.bincount(numbers, minlength=len(ledger.tenants)).tolist()
        for numbers in (ledger.tenant, ledger.tenant[good])
    )
    tenants = (
        TenantOutcomes(tenant=name, offered=all_, good=part, good_share=part / all_)
        for name, all_, part in zip(ledger.tenants, offered, served, strict=True)
    )
    return sorted(tenants, key=lambda tenant: (tenant.good_share, tenant.tenant))


def _percentiles(ordered: NDArray[np.int64]) -> Percentiles:
    """By nearest rank: each is the latency of a real request."""
    if not len(ordered):
        return Percentiles()
    values = {f"p{rank}": int(ordered[math.ceil(rank * len(ordered) / 100) - 1]) for rank in (50, 95, 99)}
    return Percentiles(**{name: value / SECOND for name, value in values.items() if value != NEVER})
