"""How we stand against the best HPA, in figures and in a sentence that says so plainly when we lose."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from controlplane.contracts.comparison import FrontierPoint, PolicyOutcome
from controlplane.contracts.texts import percent

NO_FAILURES = 1e-5  # failed shares below this count as equal, so that a ratio stays finite
LEAST_IDLE_PODS = 0.1
TIE = 1.05
OVERSPENT = 1.5  # times the error budget. Past this, less idle capacity is no saving


class Verdict(NamedTuple):
    sentence: str
    standing: Literal["win", "tie", "loss", "unavailable"]
    idle_ratio: float | None = None
    failed_ratio: float | None = None


def judge(
    ours: PolicyOutcome, tuned: PolicyOutcome | None, frontier: Sequence[FrontierPoint], slo: float
) -> Verdict:
    name = "Cloud Orchestrator" if ours.policy == "coordinated" else f"The policy {ours.policy}"
    aim = f"{'meeting' if ours.slo_met else 'missing'} the {100 * slo:g}% objective"
    served = f"served {percent(ours.served_share)} of requests, {aim}"
    if tuned is None:
        return Verdict(f"{name} {served}. Add the policy hpa-tuned for a verdict.", "unavailable")

    idle_ratio, failed_ratio = _ratios(ours, frontier)
    if 1 - ours.served_share > OVERSPENT * (1 - slo):
        if tuned.slo_met:
            rival = f"The best-tuned HPA met it, with {percent(tuned.served_share)}."
            return Verdict(
                f"{name} lost: it {served}. {rival}", "loss", min(1.0, idle_ratio), min(1.0, failed_ratio)
            )
        rival = f"No HPA setting met it either; the best served {percent(tuned.served_share)}."
        lost = ours.served_share < tuned.served_share
        sentence = f"{name}{' lost: it' if lost else ''} {served}. {rival}"
        return Verdict(sentence, "loss" if lost else "tie", min(1.0, idle_ratio), min(1.0, failed_ratio))
    rival = "an HPA tuned in hindsight to serve the same share"
    if idle_ratio >= TIE:
        saved = f"{1 - 1 / idle_ratio:.0%} less capacity idle than {rival}"
        sentence = f"{name} {served}, and left {saved} ({idle_ratio:.2f}x)."
        return Verdict(sentence, "win" if ours.slo_met else "tie", idle_ratio, failed_ratio)
    if idle_ratio > 1 / TIE:
        return Verdict(f"{name} {served}, and tied with {rival}.", "tie", idle_ratio, failed_ratio)
    sentence = f"{name} lost: it {served}, but {rival} left {1 - idle_ratio:.0%} less capacity idle."
    return Verdict(sentence, "loss", idle_ratio, failed_ratio)


def against_actual(ours: PolicyOutcome, actual: PolicyOutcome | None) -> str:
    """A sentence to follow the verdict, where the source knows what really ran."""
    if actual is None or not actual.pod_hours:
        return ""
    saved = 1 - ours.pod_hours / actual.pod_hours
    cost = f"{abs(saved):.0%} {'less' if saved >= 0 else 'more'}"
    served = percent(actual.served_share)
    return f" The replayed pods cost {cost} than those that really ran, which served {served}."


def _ratios(ours: PolicyOutcome, frontier: Sequence[FrontierPoint]) -> tuple[float, float]:
    """Read off the frontier, between whose points the logarithm of the failed share is taken as linear."""
    failures = np.log(np.maximum([point.failed_share for point in frontier], NO_FAILURES))
    distinct = np.r_[True, np.diff(failures) < 0]
    failures = failures[distinct]
    idle, paid = np.array([(point.idle_pod_hours, point.pod_hours) for point in frontier])[distinct].T
    our_failures = max(1 - ours.served_share, NO_FAILURES)
    least_idle = LEAST_IDLE_PODS * ours.pod_hours / ours.mean_pods
    their_idle = np.interp(math.log(our_failures), failures[::-1], idle[::-1])
    their_failures = np.exp(np.interp(ours.pod_hours, paid, failures))
    return float(max(their_idle, least_idle) / max(ours.idle_pod_hours, least_idle)), float(
        their_failures / our_failures
    )
