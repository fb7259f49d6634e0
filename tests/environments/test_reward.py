import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controlplane.contracts.errors import InputError
from controlplane.contracts.reward import Reading, Thresholds, Zones, reward


def healthy(cpu, memory, replicas):
    return Reading(cpu, memory, desired=replicas, ready=replicas, with_metrics=replicas)


@pytest.mark.parametrize(
    ("reading", "change", "total"),
    [
        (healthy(60, 55, 5), 0, 35.85),
        (healthy(100.5, 45, 1), 0, -96),
        (healthy(99, 85, 3), 2, -94.92),
        (healthy(95, 90, 2), -1, -77.15),
        (healthy(15, 20, 10), -3, 18.85),
        (Reading(80, 75, desired=18, ready=15, with_metrics=13), 5, -30.35),
    ],
)
def test_the_six_scenarios(reading, change, total):
    assert reward(reading, change).total == pytest.approx(total, abs=0.005)


@pytest.mark.parametrize(("cpu", "memory", "penalty"), [(100.5, 45, 104), (150, 45, 995), (45, 105, 145.5)])
def test_penalties_stack_and_keep_growing_in_overload(cpu, memory, penalty):
    assert reward(healthy(cpu, memory, 3), 0).performance_score == -penalty


@pytest.mark.parametrize(
    ("cpu", "change", "scaling", "stability"),
    [
        (101, -2, -20, 3),
        (96, -2, -10, 3),
        (71, -2, -6, 3),
        (5, 2, -6, 3),
        (50, 6, 0, 1),
        (50, 12, -6, 0),
        (71, -21, -84, 0),
    ],
)
def test_it_judges_the_direction_and_size_of_a_change(cpu, change, scaling, stability):
    parts = reward(healthy(cpu, 5, 4), change)
    assert (parts.scaling_appropriateness, parts.stability_bonus) == (scaling, stability)


def test_the_override_turns_a_positive_total_into_minus_ten():
    lenient = Thresholds(cpu=Zones(target=(20, 100), moderate=100, warning=100))
    parts = reward(healthy(100.1, 45, 1), 0, lenient)
    assert parts.total - parts.critical_override > 0
    assert parts.total == pytest.approx(-10)


def test_nothing_is_charged_inside_a_raised_target():
    raised = Thresholds(cpu=Zones(target=(20, 85)), memory=Zones(target=(20, 85)))
    assert reward(healthy(84, 84, 3), 0, raised).performance_score == 28
    assert reward(healthy(99, 85, 3), 2, raised).total == pytest.approx(-48.42)


@pytest.mark.parametrize(("cpu", "memory"), [(None, 50), (50, None), (math.nan, 50)])
def test_a_missing_usage_leaves_it_unavailable(cpu, memory):
    assert reward(healthy(cpu, memory, 3), 0) is None


@pytest.mark.parametrize("fields", [{"target": (70, 20)}, {"warning": 70}])
def test_it_refuses_thresholds_out_of_order(fields):
    with pytest.raises(InputError):
        Zones(**fields)


@settings(derandomize=True, deadline=None)
@given(st.floats(100.001, 500), st.floats(0, 200), st.integers(1, 50), st.integers(-25, 25))
def test_overload_is_never_rewarded(cpu, memory, replicas, change):
    assert reward(healthy(cpu, memory, replicas), change).total <= -10
