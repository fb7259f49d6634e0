import numpy as np
import pytest
from msgspec.structs import replace
from scipy import signal, stats

from evaluation.evaluator.acceptance import assess
from evaluation.evaluator.evidence import WINDOWS, Evidence, over_time
from evaluation.evaluator.reports import ARMS
from tests.evaluation.support import registration


def noisy_run(random, failing=0.05, cost=1.0, memory=0.8):
    """Failures that come in spells, as they do when a service is short of pods."""
    drift = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=2 * WINDOWS))[WINDOWS:]
    offered = np.full(WINDOWS, 1000)
    good = random.binomial(offered, 1 - np.minimum(1, failing * np.exp(0.5 * drift)))
    spent = {"cost": cost * (1 + 0.05 * random.normal(size=WINDOWS))}
    totals = {"good_share": good.sum() / offered.sum(), "cost": spent["cost"].sum()}
    return Evidence(basis="measured", totals=totals, windows=over_time(offered, good, spent))


def runs_of(plan, random, memory=0.8, **candidate):
    return {
        (arm, seed): noisy_run(random, memory=memory, **(candidate if arm == "candidate" else {}))
        for seed in plan.seeds
        for arm in ARMS
    }


def accepted(plan, experiments, **noise):
    random = np.random.default_rng(1)
    return sum(assess(plan, runs_of(plan, random, **noise)).verdict == "accepted" for _ in range(experiments))


@pytest.mark.parametrize(("seeds", "memory"), [(1, 0.0), (1, 0.8), (1, 0.97), (2, 0.8), (10, 0.97)])
def test_a_controller_seldom_beats_itself(seeds, memory):
    assert accepted(registration(seeds), 200, memory=memory) <= 10


def test_the_same_noise_fools_a_test_that_takes_windows_as_independent():
    random, fooled = np.random.default_rng(1), 0
    for _ in range(200):
        first, second = (noisy_run(random).windows["good_share"] for _ in ARMS)
        fooled += stats.ttest_rel(first, second).confidence_interval().low > 0
    assert fooled > 30


@pytest.mark.parametrize(("seeds", "failing"), [(1, 0.015), (10, 0.035)])
def test_a_planted_improvement_is_found(seeds, failing):
    assert accepted(registration(seeds), 40, failing=failing) >= 34


def test_the_interval_over_runs_is_scipys():
    plan = registration(6)
    runs = runs_of(plan, np.random.default_rng(1))
    shares = ([runs[arm, seed].totals["good_share"] for seed in plan.seeds] for arm in ARMS)
    interval = assess(plan, runs).comparisons[0].interval
    assert (interval.low, interval.high) == pytest.approx(stats.ttest_rel(*shares).confidence_interval())


def test_a_real_gain_below_the_margin_is_rejected():
    plan = registration(primary="cost", margin=50)
    assessment = assess(plan, runs_of(plan, np.random.default_rng(1), cost=0.9))
    assert assessment.comparisons[0].interval.low > 0
    assert assessment.verdict == "rejected"


def test_a_saving_made_by_failing_requests_is_rejected():
    plan = registration(primary="cost", guards={"good_share": 0.001})
    assessment = assess(plan, runs_of(plan, np.random.default_rng(1), cost=0.5, failing=0.2))
    assert [one.finding for one in assessment.comparisons[:2]] == ["met", "missed"]
    assert assessment.verdict == "rejected"


@pytest.mark.parametrize(("requests", "verdict"), [(50, "inconclusive"), (5000, "accepted")])
def test_a_few_good_requests_do_not_prove_a_tight_guard(requests, verdict):
    plan = registration(primary="cost", guards={"good_share": 0.001})
    runs = runs_of(plan, np.random.default_rng(1), cost=0.5)
    flawless = {
        key: replace(run, totals=run.totals | {"good_share": 1.0}, requests=requests)
        for key, run in runs.items()
    }
    assert assess(plan, flawless).verdict == verdict


def test_no_difference_keeps_a_guard_but_is_no_improvement():
    plan = registration(guards={"cost": 0.0})
    runs = runs_of(plan, np.random.default_rng(1))
    assessment = assess(plan, {(arm, seed): runs["baseline", seed] for arm, seed in runs})
    assert [one.finding for one in assessment.comparisons[:2]] == ["missed", "met"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda run: None, "is missing"),
        (lambda run: replace(run, basis="modelled"), "is modelled, not measured"),
        (lambda run: replace(run, doubts=("It stopped.",)), "It stopped."),
        (lambda run: replace(run, totals=run.totals | {"cost": None}), "Cost: no interval"),
    ],
)
def test_incomplete_evidence_is_never_a_pass(spoil, cause):
    plan = registration(guards={"cost": 10.0})
    runs = runs_of(plan, np.random.default_rng(1), failing=0.01)
    assert assess(plan, runs).verdict == "accepted"
    spoilt = spoil(runs.pop(("candidate", 3)))
    assessment = assess(plan, runs | ({("candidate", 3): spoilt} if spoilt else {}))
    assert assessment.verdict == "inconclusive"
    assert cause in assessment.summary
