"""Ways in which autoscalers and forecasters have failed their users."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from controlplane.policy.baselines.hpa import HpaSpec
from controlplane.prediction.network import Network
from controlplane.prediction.predictor import Predictor
from controlplane.prediction.prior import load_prior, save_prior
from evaluation.replay.outcomes import totals
from evaluation.replay.rivals import play_hpa
from tests.forecast.support import DAY, Watch, days, play, stage_of


@pytest.mark.parametrize("history", [0, 60, 2 * DAY])
@pytest.mark.parametrize("initial", [2, 3])
def test_load_that_alternates_around_a_whole_pod_settles(history, initial):
    load = np.resize([1.15 / 0.6, 1.4 / 0.6], history + 60)
    desired = play(stage_of(load, history, initial=initial)).desired
    assert desired[-1] == 3
    assert np.count_nonzero(np.diff(desired, prepend=initial)) <= 1


@pytest.mark.parametrize("saturating", [False, True])
def test_a_burst_is_met_no_later_than_by_the_hpa(saturating):
    stage = stage_of(np.r_[np.full(90, 0.3), np.full(20, 10.0)], 60, initial=1, saturating=saturating)
    ours, theirs = play(stage).desired, play_hpa(stage, HpaSpec(70)).desired
    assert ours.max() >= 10
    assert np.argmax(ours >= 10) <= np.argmax(theirs >= 10)
    assert saturating or ours[30 * 4 + 1] >= 10


@pytest.mark.parametrize("first_day", [datetime(2026, 3, 24, tzinfo=UTC), datetime(2026, 10, 20, tzinfo=UTC)])
def test_a_peak_at_nine_local_time_is_ready_across_a_clock_change(first_day):
    """The clocks change on the first scored day."""
    times = first_day.timestamp() + 60 * np.arange(7 * DAY)
    busy = np.array([datetime.fromtimestamp(at, ZoneInfo("Europe/London")).hour == 9 for at in times])
    load = days(7, level=5, swing=0) + 25 * busy
    played = play(stage_of(load, 5 * DAY, times[0], timezone="Europe/London"))
    openings = 4 * (np.flatnonzero(np.diff(busy[5 * DAY :].astype(int)) == 1) + 1)
    assert len(openings) == 2
    assert (played.ready[openings] >= 29).all()
    assert (played.desired[openings - 4 * 45] < 12).all()


@pytest.mark.parametrize("recorded", [0.0, np.nan])
def test_an_outage_is_not_expected_again_the_next_day(recorded):
    load = days(7.7)
    load[6 * DAY + 660 : 6 * DAY + 780] = recorded
    stage = stage_of(load, 7 * DAY)
    gap = slice(4 * 650, 4 * 790)
    played = play(stage)
    assert played.desired[gap].min() >= 30
    assert totals(stage.need[gap], played.desired[gap], played.ready[gap]).failed_share < 0.005


def test_six_hours_of_history_scale_reactively_and_say_what_is_missing():
    load = days(0.5)
    assert "a daily pattern needs 18.4 h more history" in Watch(load[:360]).measure(20.0).note
    assert play(stage_of(load, 360)).failed_share < 0.003
    assert not Watch(days(2)).measure(10.0).note


def test_a_forecast_that_loses_to_yesterday_is_dropped_and_both_errors_show(tmp_path):
    network, provenance = load_prior()
    bad = Network(network.weights.copy())
    bad.layers[-2][1][:] -= 6  # far too low
    save_prior(tmp_path / "bad.npz", bad.weights, provenance)
    day = np.random.default_rng(0).uniform(5, 30, DAY)
    watch = Watch(np.tile(day, 2)[: DAY + 600], Predictor(tmp_path / "bad.npz"))
    forecast = watch.measure(day[600], times=3)
    forecast = watch.measure(day[601], times=2)
    assert forecast.model == "same as yesterday"
    assert forecast.median == pytest.approx(day[602], rel=1e-4)
    assert "set aside" in forecast.note
    assert watch.report.accuracy.same_as_yesterday < watch.report.accuracy.model


@pytest.mark.parametrize("history", [0, DAY])
def test_the_default_hpa_does_not_win_on_late_saturating_cpu(history):
    stage = stage_of(days(1 + history / DAY, noise=0.1), history, saturating=True, lag=4)
    ours, theirs = play(stage), totals(stage.need, *play_hpa(stage, HpaSpec(70)))
    assert ours.pod_hours < theirs.pod_hours or ours.failed_share < theirs.failed_share
    assert ours.failed_share < 0.003
