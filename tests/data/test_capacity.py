import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controlplane.adapters.prometheus.capacity import fit_capacity

WAVE = 1 + 0.6 * np.sin(np.arange(20160) / 1440 * 2 * np.pi)


@given(
    pod_rps=st.floats(1, 5000),
    idle=st.floats(0, 0.3),
    size=st.floats(2, 100),
    utilisation=st.floats(0.15, 1),
    autoscaled=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_the_estimate_is_within_a_tenth_of_the_truth(pod_rps, idle, size, utilisation, autoscaled, seed):
    random = np.random.default_rng(seed)
    load = size * pod_rps * WAVE * random.lognormal(0, 0.1, len(WAVE))
    pods = np.ceil(size * (WAVE if autoscaled else np.full(len(WAVE), 1.6)) / utilisation)
    cpu = (idle * pods + (0.8 - idle) * load / pod_rps) * random.lognormal(0, 0.05, len(WAVE))
    cpu[5000:5300] += pods[5000:5300] / 2  # a batch job
    fit = fit_capacity(load, cpu, pods, request=1, limit=None)
    assert fit.usable and fit.pod_rps == pytest.approx(pod_rps, rel=0.1)


def test_throttled_pods_do_not_seem_stronger():
    load, pods = 500 * WAVE, np.full(len(WAVE), 8.0)
    fit = fit_capacity(load, np.minimum(0.8 * load / 50, pods), pods, request=1, limit=1)
    assert fit.pod_rps == pytest.approx(50)


def test_a_load_that_never_varies_says_nothing_about_capacity():
    steady = np.ones(1000)
    assert not fit_capacity(100 * steady, 0.5 * steady, 4 * steady, request=1, limit=None).usable
