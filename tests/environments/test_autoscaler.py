import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from controlplane.contracts.errors import InputError
from controlplane.contracts.trace import Trace
from evaluation.environments.autoscaler import K8sAutoscalerEnv, Observation

DOWN, KEEP, UP = 0, 2, 4


def started(rates, replicas, **options):
    """An episode that begins with this many pods, each full at 10 requests a second."""
    env = K8sAutoscalerEnv(trace=Trace("load", 0, 60, np.array(rates, float)), pod_rps=10, **options)
    env.reset(seed=0, options={"replicas": replicas})
    return env


@pytest.mark.filterwarnings("error")
def test_it_passes_the_checker_of_gymnasium():
    env = gymnasium.make("evaluation.environments:K8sAutoscaler-v0", action_step=25, timeout=120)
    check_env(env.unwrapped)
    assert (env.action_space, env.observation_space.shape) == (gymnasium.spaces.Discrete(5), (9,))


def test_the_observation_and_reward_describe_the_state_after_the_change():
    seen, reward, _, _, info = started([75] * 9, replicas=8).step(UP)
    assert Observation(*seen) == pytest.approx((60, 50, 88, 90, 10, 0, math.tanh(2 / 5), 75 / 300, 0))
    assert reward == sum(info.pop("reward_breakdown").values()) == pytest.approx(25 + 2.7 + 5 + 3 + 1)
    assert info == {
        "cpu_usage": 60,
        "memory_usage": 50,
        "current_replicas": 10,
        "actual_replicas": 10,
        "action": 2,
        "raw_action": 27,
        "unschedulable_replicas": 0,
        "not_fetchable_replicas": 0,
        "metrics_reliability": 1,
        "refusal": None,
    }


def test_pods_that_outlast_the_timeout_count_as_unschedulable():
    seen, _, _, _, info = started([75] * 9, replicas=8, startup="5m").step(UP)
    assert (seen[5], info["actual_replicas"]) == (2, 8)


def test_the_guards_hold_against_the_agent():
    env = started([75] * 9, replicas=10)
    steps = [env.step(DOWN)[4] for _ in range(5)]
    assert [info["current_replicas"] for info in steps] == [10, 10, 8, 8, 8]
    assert "healthy measurements" in steps[0]["refusal"]
    assert "fills 8 pods" in steps[-1]["refusal"]


def test_a_gap_is_never_read_as_no_load():
    seen, reward, terminated, truncated, info = started([75] + [np.nan] * 9, replicas=8).step(KEEP)
    assert (seen[0], reward, terminated, truncated) == (75, 0, False, True)
    assert info["cpu_usage"] is info["reward_breakdown"] is None


def test_an_episode_has_as_many_steps_as_asked():
    env = started([75] * 20, replicas=8, iteration=3)
    assert [env.step(KEEP)[2] for _ in range(3)] == [False, False, True]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(KEEP)


def test_a_target_range_reaches_the_reward():
    parts = started([75] * 9, replicas=8, target_cpu=(20, 85)).step(KEEP)[4]["reward_breakdown"]
    assert parts["performance_score"] > 25


@pytest.mark.parametrize("action", [-1, 5, 25])
def test_a_label_is_not_an_action(action):
    with pytest.raises(InputError, match="0 to 4"):
        started([75] * 9, replicas=8).step(action)


@given(st.integers(0, 1000), st.lists(st.integers(0, 4), max_size=40))
def test_any_play_stays_within_the_bounds_and_the_space(seed, actions):
    env = K8sAutoscalerEnv(min_replicas=3, max_replicas=12)
    env.reset(seed=seed)
    for action in actions:
        seen, _, _, _, info = env.step(action)
        assert seen in env.observation_space
        assert 3 <= info["current_replicas"] <= 12
