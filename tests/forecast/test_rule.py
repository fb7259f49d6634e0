import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from controlplane.contracts.entities import Service, Usage
from controlplane.contracts.forecast import LEVELS, Forecast
from controlplane.policy.replicas import ObjectiveRule, SizingSettings
from controlplane.policy.replicas.budget import ErrorBudget
from controlplane.policy.replicas.costs import cheapest
from controlplane.prediction.tails import expected_miss
from tests.forecast.support import DAY, days, play, stage_of

quantiles = st.lists(st.floats(0, 300), min_size=len(LEVELS), max_size=len(LEVELS)).map(
    lambda values: tuple(sorted(values))
)


def forecast_of(soon, later=None):
    shortfalls = tuple(0.1 * (1 - level) for level in LEVELS)
    band = {"low": soon[0], "median": soon[1], "high": soon[6]}
    return Forecast(
        at=0, model="test", quantiles=soon, later=later or soon, shortfalls=shortfalls, typical=20, **band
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
        return budget.price(one, forecast_of((20.0,) * len(LEVELS)))

    assert price_after(30.0, 400) > 1.2 * price_after(20.0, 400)
    assert price_after(30.0, 20) <= price_after(20.0, 400)


def test_each_objective_is_about_met_at_rising_cost():
    load, costs = days(5, noise=0.12), []
    for budget in (1e-2, 1e-3, 1e-4):
        played = play(stage_of(load, 2 * DAY, slo=1 - budget))
        assert 0.3 * budget < played.failed_share < 1.3 * budget
        assert np.count_nonzero(np.diff(played.desired)) / 3 < 400
        costs.append(played.pod_hours)
    assert costs == sorted(costs)
