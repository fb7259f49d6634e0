"""From a registration and the evidence of its runs to accepted, rejected or inconclusive.

Accepted needs everything: complete evidence of the registered kind, the primary outcome's whole interval
above the margin, and each guard's whole interval within its tolerance. As all must hold at once, the
guards need no correction for their number.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from controlplane.contracts.experiments import OutcomeName
from evaluation.evaluator.evidence import Evidence
from evaluation.evaluator.outcomes import OUTCOMES
from evaluation.evaluator.registration import Registration
from evaluation.evaluator.reports import ARMS, Arm, Assessment, Comparison, Verdict
from evaluation.evaluator.statistics import (
    TooLittleEvidenceError,
    across_runs,
    across_time,
    describe,
    no_finer_than,
)

Pair = tuple[Evidence, Evidence]
DUST = 1e-12  # of an outcome's size: a smaller difference is rounding


def assess(
    registration: Registration, runs: Mapping[tuple[Arm, int], Evidence], doubts: Sequence[str] = ()
) -> Assessment:
    usable, flaws = _sift(registration, runs)
    doubts = (*doubts, *flaws)
    found = {outcome: _compare(outcome, usable, registration.confidence) for outcome in OUTCOMES}
    primary = replace(found.pop(registration.primary), purpose="primary", threshold=registration.margin)
    guards = [
        replace(found.pop(outcome), purpose="guard", threshold=0.0 - tolerance)
        for outcome, tolerance in sorted(registration.guards.items())
    ]
    tested = [_judge(comparison) for comparison in (primary, *guards)]
    verdict, why = _conclude(tested, doubts)
    return Assessment(
        name=registration.name,
        registration=registration.digest,
        basis=registration.basis,
        synthetic=registration.workload.synthetic,
        workload=registration.workload.name,
        candidate=registration.candidate.name,
        baseline=registration.baseline.name,
        seeds=registration.seeds,
        verdict=verdict,
        summary=f"{verdict.capitalize()} ({registration.basis}). {why}",
        comparisons=(*tested, *found.values()),
        doubts=doubts,
    )


def _sift(
    registration: Registration, runs: Mapping[tuple[Arm, int], Evidence]
) -> tuple[list[Pair], list[str]]:
    pairs, flaws = [], []
    for seed in registration.seeds:
        sound = []
        for arm in ARMS:
            run = runs.get((arm, seed))
            if run is None:
                flaws.append(f"The {arm}'s run with seed {seed} is missing.")
            elif run.basis != registration.basis:
                flaws.append(f"The {arm}'s run with seed {seed} is {run.basis}, not {registration.basis}.")
            elif run.doubts:
                flaws += [f"The {arm}'s run with seed {seed}: {doubt}" for doubt in run.doubts]
            else:
                sound.append(run)
        if len(sound) == len(ARMS):
            pairs.append((sound[0], sound[1]))
    return pairs, flaws


def _compare(outcome: OutcomeName, pairs: Sequence[Pair], confidence: float) -> Comparison:
    ours, theirs = (np.array([pair[side].totals.get(outcome) for pair in pairs], float) for side in (0, 1))
    candidate, baseline = (
        describe(arm) if pairs and np.isfinite(arm).all() else None for arm in (ours, theirs)
    )
    comparison = Comparison(
        outcome=outcome, purpose="described", candidate=candidate, baseline=baseline, gain=None, interval=None
    )
    if candidate is None or baseline is None:
        return replace(comparison, note="not every run gives it")
    sign = 1 if OUTCOMES[outcome].higher_is_better else -1
    gains = np.where(np.isclose(ours, theirs, rtol=DUST, atol=0), 0.0, sign * (ours - theirs))
    gain = float(gains.mean())
    try:
        if len(pairs) > 1:
            interval = across_runs(gains, confidence)
        else:
            first, second = (run.windows.get(outcome, []) for run in pairs[0])
            if not first or len(first) != len(second):
                raise TooLittleEvidenceError("this outcome needs more than one seed")
            interval = across_time(sign * np.subtract(first, second), confidence)
    except TooLittleEvidenceError as lack:
        return replace(comparison, gain=gain, note=str(lack))
    if outcome == "good_share" and (requests := sum(run.requests or 0 for run, _ in pairs)):
        interval = no_finer_than(interval, gain, requests)
    return replace(comparison, gain=gain, interval=interval)


def _judge(comparison: Comparison) -> Comparison:
    interval, threshold = comparison.interval, comparison.threshold
    if interval is None or threshold is None:
        return replace(comparison, finding="unavailable")
    # No change at all keeps a guard, but is no improvement.
    bar = threshold if comparison.purpose == "guard" else np.nextafter(threshold, np.inf)
    if interval.low >= bar:
        return replace(comparison, finding="met")
    return replace(comparison, finding="missed" if interval.high < bar else "undecided")


def _conclude(tested: Sequence[Comparison], doubts: Sequence[str]) -> tuple[Verdict, str]:
    if doubts:
        more = f" There are {len(doubts) - 1} more doubts." if len(doubts) > 1 else ""
        return "inconclusive", f"The evidence is incomplete. {doubts[0]}{more}"
    if missed := [one for one in tested if one.finding == "missed"]:
        return "rejected", " ".join(map(_sentence, missed))
    if unsettled := [one for one in tested if one.finding != "met"]:
        return "inconclusive", " ".join(map(_sentence, unsettled))
    return "accepted", _sentence(tested[0]) + (" Every guard held." if len(tested) > 1 else "")


def _sentence(comparison: Comparison) -> str:
    outcome, interval = OUTCOMES[comparison.outcome], comparison.interval
    if interval is None or comparison.gain is None or comparison.threshold is None:
        return f"{outcome.title}: no interval, because {comparison.note}."
    stands = {"met": "clears", "missed": "misses"}.get(comparison.finding or "", "spans")
    bar = "margin" if comparison.purpose == "primary" else "guard"
    return (
        f"{outcome.title}: a gain of {outcome.show_gain(comparison.gain)}, and its "
        f"{100 * interval.confidence:.4g}% interval, {outcome.show_range(interval.low, interval.high)}, "
        f"{stands} the {bar} of {outcome.show_gain(comparison.threshold)}."
    )
