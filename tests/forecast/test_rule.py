import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy import stats

from controlplane.contracts.entities import Service, Usage
from controlplane.contracts.forecast import LEVELS, PRICES, Forecast, TrackRecord
from controlplane.policy.replicas import ObjectiveRule, SizingSettings
from controlplane.policy.replicas.budget import ErrorBudget
from controlplane.policy.replicas.costs import cheapest
from controlplane.policy.replicas.objective import DEFAULTS
from controlplane.policy.replicas.prices import at_price, price_for
from controlplane.prediction.tails import expected_miss, worthwhile_pods
from tests.forecast.support import DAY, days, play, stage_of

quantiles = st.lists(st.floats(0, 300), min_size=len(LEVELS), max_size=len(LEVELS)).map(
    lambda values: tuple(sorted(values))
)


def record_of(miss=0.1, doubt=0.0, floor=1.0):
    shortfalls = tuple(miss / price for price in PRICES)
    return TrackRecord(
        typical=20,
        shortfalls=shortfalls,
        doubts=tuple(doubt * share for share in shortfalls),
        capacities=(25.0,) * len(PRICES),
        floors=(floor,) * len(PRICES),
    )


def forecast_of(soon, later=None, **record):
    band = {"low": soon[0], "median": soon[1], "high": soon[6]}
    return Forecast(
        at=0, model="test", quantiles=soon, later=later or soon, record=record_of(**record), **band
    )


def service(demand, replicas=20, at=0.0, **fields):
    return Service(name="web", replicas=replicas, ready=replicas, usage=Usage(at=at, demand=demand), **fields)


@pytest.mark.parametrize("capacity", [20, 22, 24, 26])
def test_the_expected_miss_matches_the_distribution(capacity):
    demand = stats.norm(20, 2)
    exact = demand.expect(lambda value: value - capacity, lb=capacity)
    assert expected_miss(tuple(demand.ppf(LEVELS).tolist()), float(capacity)) == pytest.approx(exact, rel=0.1)


@given(quantiles, quantiles, st.floats(0, 300), st.integers(1, 400))
def test_a_plan_covers_the_present_load_and_is_the_same_when_asked_again(soon, later, demand, replicas):
    rule, one, forecast = ObjectiveRule(), service(demand, replicas), forecast_of(soon, later)
    plan = rule.plan(one, forecast, 0.0)
    assert plan.replicas >= max(1, demand - 1e-5)
    assert rule.plan(one, forecast, 0.0) == plan


@given(quantiles, st.floats(2, 1000))
def test_a_higher_price_never_buys_fewer_pods(soon, price):
    low, high = (cheapest(soon, soon, 1.0, one, 0.2, 20, 1, 800)[0] for one in (price, 2 * price))
    assert low <= high


@pytest.mark.parametrize("demand", [None, math.nan, math.inf])
def test_without_a_measurement_the_count_stays(demand):
    assert ObjectiveRule().plan(service(demand), forecast_of((0.0,) * len(LEVELS)), 0.0).replicas == 20


def test_without_a_forecast_it_waits_and_then_shrinks_by_half_at_most():
    rule = ObjectiveRule()
    assert [rule.plan(service(1.0, at=at), None, at).replicas for at in (0.0, 200.0, 301.0)] == [20, 20, 10]


def test_failures_raise_the_price_unless_no_allowed_count_could_have_served_them():
    def price_after(demand, most):
        budget = ErrorBudget(SizingSettings())
        for at in range(0, 300, 15):
            budget.record(one := service(demand, at=at, max_replicas=most), one.usage, demand)
        return budget.price(one, record_of())

    assert price_after(30.0, 400) > 1.2 * price_after(20.0, 400)
    assert price_after(30.0, 20) <= price_after(20.0, 400)


def price_after_calm(hours, settings=DEFAULTS, **record):
    budget, one = ErrorBudget(settings), service(20.0)
    for at in range(0, hours * 3600, 120):
        budget.record(one, Usage(at=at, demand=20.0), 20.0)
    return budget.price(one, record_of(**record))


def test_an_uncertain_record_buys_a_larger_reserve():
    assert price_after_calm(0, miss=0.03, doubt=0.5) > 1.3 * price_after_calm(0, miss=0.03)


def test_budget_is_banked_before_it_is_spent():
    break_even = 0.03 / 0.001
    assert price_after_calm(0, miss=0.03) > 1.5 * break_even
    assert price_after_calm(48, miss=0.03) < break_even


def test_the_objective_lifts_the_ceiling_but_not_without_bound():
    assert price_after_calm(0, miss=0.4) == pytest.approx(400, rel=0.01)
    assert price_after_calm(0, miss=40.0) < 1000


@given(
    st.floats(0, 1e3),
    st.floats(1e-6, 1e3),
    st.floats(0, 1e6),
    st.sampled_from([0.5, 0.99, 0.999, 1.0]),
    st.sampled_from([DEFAULTS, SizingSettings(feedback=0.05, ceiling=10)]),
)
def test_any_record_and_any_debt_have_a_price(miss, typical, failed, slo, settings):
    budget, one = ErrorBudget(settings), service(failed, replicas=1, slo=slo)
    for at in (0, 60):
        budget.record(one, Usage(at=at, demand=failed), failed)
    assert 1 < budget.price(one, replace(record_of(miss), typical=typical)) < math.inf


@given(st.floats(1, 1e6))
def test_a_record_is_read_between_and_beyond_its_prices(price):
    assert price_for(record_of().shortfalls, 0.1 / price) == pytest.approx(price)
    read = at_price(tuple(map(math.log, PRICES)), price)
    assert read == pytest.approx(math.log(min(max(price, PRICES[0]), PRICES[-1])))


@pytest.mark.parametrize("price", PRICES)
def test_the_record_shadows_the_count_that_the_rule_would_keep(price):
    soon = tuple(stats.gamma(8, scale=3).ppf(LEVELS).tolist())
    assert (
        worthwhile_pods(np.array(soon), 1.0, price) == cheapest(soon, soon, 1.0, price, 0.2, 800, 1, 800)[0]
    )


def test_a_floor_is_kept_and_explained():
    plan = ObjectiveRule().plan(service(2.0, replicas=3), forecast_of((2.0,) * len(LEVELS), floor=30.0), 0.0)
    assert plan.replicas == 30
    assert "without warning" in plan.reason


def test_recurring_bursts_without_warning_are_served_by_a_steady_floor():
    load, random = days(4, level=0.3, swing=0), np.random.default_rng(0)
    load[random.integers(0, len(load), 30)] += random.uniform(25, 30, 30)
    played = play(stage_of(load, 3 * DAY))
    assert played.failed_share < 0.001
    assert 28 <= np.median(played.desired) <= 36


@pytest.mark.parametrize("level", [0.05, 20.0])
def test_one_burst_in_a_week_sets_no_floor(level):
    load = days(7.2, level=level, swing=0)
    load[4 * DAY : 4 * DAY + 3] = 200
    assert np.median(play(stage_of(load, 7 * DAY)).desired) < 2 * level + 5


def test_a_floor_goes_once_the_bursts_have():
    load = days(13.2, level=10, swing=0)
    load[np.random.default_rng(0).integers(0, 2 * DAY, 30)] = 40
    assert np.median(play(stage_of(load[: 2 * DAY + 200], 2 * DAY)).desired) >= 38
    assert np.median(play(stage_of(load, 13 * DAY)).desired) < 20


def test_settings_that_the_first_release_tuned_still_meet_the_objective():
    first = SizingSettings(plan=0.83, aim=0.93, feedback=0.2, ceiling=0.25, foresight=0.15, change_cost=0.7)
    stage = stage_of(days(3, noise=0.12), 2 * DAY)
    played = play(stage, ObjectiveRule(first))
    assert played.failed_share < 0.001
    assert played.pod_hours == pytest.approx(play(stage).pod_hours, rel=0.03)


def test_each_objective_is_met_at_rising_cost():
    load, costs = days(5, noise=0.12), []
    for budget in (1e-2, 1e-3, 1e-4):
        played = play(stage_of(load, 2 * DAY, slo=1 - budget))
        assert 0.3 * budget < played.failed_share < budget
        assert np.count_nonzero(np.diff(played.desired)) / 3 < 400
        costs.append(played.pod_hours)
    assert costs == sorted(costs)
