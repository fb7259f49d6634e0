import itertools
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controlplane.contracts.comparison import FrontierPoint, PolicyOutcome
from controlplane.contracts.errors import InputError
from controlplane.contracts.replay import ReplaySettings
from controlplane.contracts.texts import percent
from controlplane.contracts.trace import Trace
from controlplane.policy.baselines.hpa import HpaSpec
from controlplane.simulation.replay import ready_at
from controlplane.simulation.traffic import shop_traffic
from evaluation.replay.compare import Replay
from evaluation.replay.outcomes import totals
from evaluation.replay.rivals import play_hpa, tune_hpa
from evaluation.replay.staging import set_stage, to_ticks
from evaluation.replay.verdict import judge

START = 1_767_571_200.0


def trace_of(rates, step=60):
    return Trace("web", START, step, np.array(rates, float))


def shop(days, seed=0):
    return shop_traffic(START, days, np.random.default_rng(seed))


def replayed(trace, **values):
    replay = Replay(trace, ReplaySettings(**values))
    return replay, replay.run()


@given(st.lists(st.integers(1, 12), min_size=1, max_size=40), st.integers(0, 6), st.integers(1, 12))
def test_ready_pods_are_those_of_a_pod_by_pod_count(desired, delay, initial):
    ready_from = [0] * initial
    for tick, count in enumerate(desired):
        ready_from = ready_from[:count] + [tick + delay] * (count - len(ready_from))
        assert ready_at(desired, tick, delay, initial) == sum(at <= tick for at in ready_from)


@given(st.lists(st.floats(0, 1e4), min_size=45, max_size=45), st.sampled_from([1, 5, 10, 20, 60, 100]))
def test_ticks_keep_every_request(rates, step):
    assert to_ticks(np.array(rates), step).sum() * 15 == pytest.approx(sum(rates) * step, abs=1e-3)


@settings(max_examples=5)
@given(seed=st.integers(0, 99), cut=st.integers(400, 700), factor=st.sampled_from([0.0, 3.0, np.nan]))
def test_a_changed_future_changes_no_earlier_decision(seed, cut, factor):
    trace = shop(0.5, seed)
    other = replace(trace, rates=np.r_[trace.rates[:cut], factor * trace.rates[cut:]])
    first, second = (replayed(one, warmup="6h", policy=("coordinated", "hpa"))[0] for one in (trace, other))
    blind = (cut - 360) * 4 + 1
    for policy in ("coordinated", "hpa"):
        assert list(first.timelines[policy].desired[:blind]) == list(second.timelines[policy].desired[:blind])
    assert list(first.timelines["coordinated"].desired) != list(second.timelines["coordinated"].desired)


def test_the_same_input_gives_the_same_result():
    assert replayed(shop(0.3))[1] == replayed(shop(0.3))[1]


def test_figures_follow_from_the_model():
    # Ten minutes at 2 pods' worth, then ten at 4, against 3 pods: a sixth of all requests fail.
    _, comparison = replayed(
        trace_of([20] * 10 + [40] * 10),
        pod_rps=10,
        warmup="0",
        max_replicas=3,
        policy=("fixed",),
        pod_hour_price=2,
    )
    (fixed,) = comparison.outcomes
    assert (fixed.served_share, fixed.pod_hours, fixed.idle_pod_hours) == pytest.approx((5 / 6, 1, 1 / 6))
    assert (fixed.cost, fixed.failed_requests, fixed.changes, fixed.slo_met) == (
        2,
        pytest.approx(6000),
        0,
        False,
    )
    assert any("no policy can serve" in note for note in comparison.assumptions)


def test_a_gap_is_not_zero_load():
    replay, comparison = replayed(trace_of([200] * 30 + [np.nan] * 60 + [200] * 30), pod_rps=10, warmup="10m")
    assert comparison.setup.missing_hours == 1
    assert [one.served_share for one in comparison.outcomes] == [1, 1, 1, 1]
    for timeline in replay.timelines.values():
        assert timeline.desired[81:320].min() >= 20


def test_an_hour_of_traffic_works_and_says_what_was_assumed():
    _, comparison = replayed(shop(1 / 24))
    assert [one.policy for one in comparison.outcomes] == ["coordinated", "hpa", "hpa-tuned", "fixed"]
    assert all(option in " ".join(comparison.assumptions) for option in ("--warmup", "--pod-rps"))


def test_the_tuned_hpa_is_the_cheapest_that_meets_the_objective():
    stage, _ = set_stage(shop(1), ReplaySettings(pod_rps=20))
    tuning = tune_hpa(stage)
    best = totals(stage.need, *play_hpa(stage, tuning.best))
    assert best.failed_share <= 0.001
    for target, by_rate, window, floor in itertools.product(
        (30, 60, 85), (False, True), (60.0, 900.0), (1, 20)
    ):
        other = totals(stage.need, *play_hpa(stage, HpaSpec(target, by_rate, window, floor)))
        assert other.failed_share > 0.001 or other.pod_hours >= best.pod_hours
    failures = [total.failed_share for _, total in tuning.frontier]
    assert failures == sorted(failures, reverse=True)


def test_the_tuned_hpa_costs_no_more_than_a_fixed_count_on_bursts():
    bursts = ([1] * 69 + [770]) * 40 + [1] * 69 + [790]
    _, comparison = replayed(trace_of(bursts), pod_rps=10, policy=("hpa-tuned", "fixed"))
    tuned, fixed = comparison.outcomes
    assert tuned.slo_met and tuned.pod_hours <= 1.01 * fixed.pod_hours


def test_policies_start_with_pods_for_the_last_five_minutes_peak():
    stage, _ = set_stage(trace_of([700, 10, 70, 10, 10, 10, 10, 10]), ReplaySettings(pod_rps=10, warmup="6m"))
    assert stage.initial == 10


def test_a_load_that_the_minimum_covers_is_named():
    _, comparison = replayed(trace_of([27] * 60), pod_rps=50)
    assert "27 requests a second fits in the minimum of 1 pod," in " ".join(comparison.assumptions)


def test_the_verdict_compares_with_what_really_ran():
    trace = replace(trace_of([5] * 60), replicas=np.full(60, 4.0))
    assert (
        "cost 75% less than those that really ran" in replayed(trace, pod_rps=50, max_replicas=1)[1].verdict
    )


def test_an_hpas_minimum_is_ready_for_a_burst_at_the_very_start():
    _, comparison = replayed(trace_of([10] * 30 + [300] * 2 + [10] * 30), pod_rps=10, warmup="30m")
    assert {one.policy for one in comparison.outcomes if one.slo_met} == {"hpa-tuned", "fixed"}
    assert "The best-tuned HPA met it" in comparison.verdict


def test_the_manifest_is_the_winning_setting():
    _, comparison = replayed(replace(shop(0.2), name="Shop: {front}"), pod_rps=20, policy=("hpa-tuned",))
    winner = next(point for point in comparison.frontier if point.failed_share <= 0.001)
    spec = msgspec.yaml.decode(comparison.manifest)["spec"]
    assert (spec["scaleTargetRef"]["name"], spec["minReplicas"]) == ("shop-front", winner.min_replicas)
    assert spec["behavior"]["scaleDown"]["stabilizationWindowSeconds"] == winner.down_window


def test_a_spike_shows_what_each_policy_did():
    rates = [100] * 60 + [500] * 5 + [100] * 60
    _, comparison = replayed(trace_of(rates), pod_rps=10, warmup="0", policy=("hpa", "fixed"))
    (spike,) = comparison.spikes
    assert (spike.start, spike.rate_before, spike.peak_rate) == (START + 3600, 100, 500)
    assert spike.responses["fixed"].failed_requests == 0 < spike.responses["hpa"].failed_requests


@pytest.mark.parametrize(
    ("served", "idle", "standing", "words"),
    [
        (0.9995, 50, "win", "less capacity idle"),
        (0.9995, 400, "loss", "lost"),
        (0.99, 1, "loss", "missing the 99.9% objective"),  # starving a service is no saving
    ],
)
def test_the_verdict_says_plainly_when_we_lose(served, idle, standing, words):
    def outcome(served, idle):
        figures = {"pod_hours": 1000 + idle, "idle_pod_hours": idle, "mean_pods": 10, "cost": 0, "changes": 0}
        rest = {"failed_requests": 0, "changes_a_day": 0, "policy": "coordinated", "description": ""}
        return PolicyOutcome(served_share=served, slo_met=served >= 0.999, **figures, **rest)

    setting = {"metric": "cpu", "target": 70, "down_window": 300, "min_replicas": 1, "cost": 0}
    frontier = [
        FrontierPoint(failed_share=failed, pod_hours=1000 + spare, idle_pod_hours=spare, **setting)
        for failed, spare in ((0.01, 100), (0.0001, 300))
    ]
    verdict = judge(outcome(served, idle), outcome(0.9999, 300), frontier, 0.999)
    assert verdict.standing == standing
    assert words in verdict.sentence


def test_a_share_is_never_rounded_up_to_its_objective():
    assert [percent(share) for share in (0.999, 0.9989999, 0.9999999, 1)] == [
        "99.900%",
        "99.899%",
        "99.999%",
        "100.000%",
    ]


@pytest.mark.parametrize(
    ("rates", "values", "cause"),
    [
        ([1] * 60, {"warmup": "2h"}, "leaves nothing to score"),
        ([1] * 60, {"warmup": "7"}, "with a unit"),
        ([1] * 60, {"slo": 0.999}, "percentage"),
        ([1] * 60, {"pod_rps": float("nan")}, "pod-rps"),
        ([1] * 60, {"min_replicas": 5, "max_replicas": 2}, "is above max-replicas"),
        ([1e9] * 60, {"pod_rps": 1}, "the limit is"),
        ([0] * 60, {}, "no requests"),
        ([1], {}, "covers 60 s"),
    ],
)
def test_unusable_settings_are_named(rates, values, cause):
    with pytest.raises(InputError, match=cause):
        Replay(trace_of(rates), ReplaySettings(**values))
