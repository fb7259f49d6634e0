import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard import wording
from dashboard.charts.thinning import BUCKETS, LEAST, thin

NINETY_DAYS = 90 * 5760


@given(st.lists(st.integers(1, NINETY_DAYS - 2), min_size=3, max_size=3, unique=True))
def test_ninety_days_keep_one_ticks_spike_dip_and_gap(places):
    spike, dip, gap = places
    times, load = 15.0 * np.arange(NINETY_DAYS), np.full(NINETY_DAYS, 50.0)
    load[[spike, dip, gap]] = 900, 1, np.nan
    thinned = thin({"at": times, "load": load})
    assert len(thinned["at"]) < 2 * BUCKETS and (np.diff(thinned["at"]) >= 0).all()
    found = (
        np.nanargmax(thinned["load"]),
        np.nanargmin(thinned[LEAST + "load"]),
        np.isnan(thinned["load"]).argmax(),
    )
    assert np.abs(thinned["at"][list(found)] - times[[spike, dip, gap]]).max() <= times[-1] / BUCKETS
    assert (np.nanmax(thinned["load"]), np.nanmin(thinned[LEAST + "load"])) == (900, 1)


def test_time_in_which_nothing_was_recorded_is_a_gap():
    thinned = thin({"at": np.array([0.0, 15, 30, 600, 615]), "load": np.ones(5)})
    assert np.isnan(thinned["load"]).tolist() == [False, False, False, True, False, False]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (wording.share(0.9989999), "99.899%"),
        (wording.share(0.999), "99.900%"),
        (wording.share(None), "unavailable"),
        (wording.number(float("nan"), "pods"), "unavailable"),
        (wording.number(0, "pods"), "0 pods"),
        (wording.number(1, "pods"), "1 pod"),
        (wording.number(12345.6), "12,346"),
        (wording.when(1e300), "unavailable"),
    ],
)
def test_a_figure_is_never_flattered_or_invented(shown, expected):
    assert shown == expected
