from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controlplane.contracts.entities import Kind, Usage
from controlplane.contracts.trace import Trace
from controlplane.prediction.datasets import examples
from controlplane.prediction.features import FARTHEST, describe
from controlplane.prediction.generated import generate
from controlplane.prediction.history import KEPT, History
from controlplane.prediction.periods import find_timer
from controlplane.prediction.predictor import MOST_LESSONS, Predictor
from controlplane.prediction.pretrain import pretrain
from controlplane.prediction.prior import load_prior, save_prior
from tests.forecast.support import DAY, MONDAY, Watch, days, play, stage_of

LOAD = generate(np.random.default_rng(3), 15 * DAY)


@given(st.integers(0, len(LOAD) - 2), st.integers(1, FARTHEST), st.integers(2, 720))
def test_features_know_nothing_after_their_origin(origin, ahead, timer):
    other = LOAD.copy()
    other[origin + 1 :] = np.nan
    ours, theirs = (
        describe(load, np.array([origin]), np.array([ahead]), timer, 0.01) for load in (LOAD, other)
    )
    assert np.array_equal(ours[0], theirs[0]) and np.array_equal(ours[1], theirs[1])
    assert np.isfinite(ours[0]).all()


def test_a_label_cannot_come_from_beyond_the_split():
    with pytest.raises(IndexError):
        examples(LOAD[:100], np.array([99]), np.array([1]), 5, 0.01)


def test_a_changed_future_changes_no_earlier_decision():
    load = days(1.5)
    other = np.r_[load[: DAY + 500], 3 * load[DAY + 500 :]]
    first, second = (play(stage_of(one, DAY)).desired for one in (load, other))
    assert np.flatnonzero(first != second)[0] == 4 * 500 + 1


def test_forecasts_are_calibrated_and_beat_both_naive_ones():
    watch = Watch(days(5))
    watch.measure(10.0, times=8)
    accuracy = watch.report.accuracy
    assert accuracy.model < 0.85 * min(accuracy.same_as_now, accuracy.same_as_yesterday)
    assert 0.06 < accuracy.below_low < 0.14
    assert 0.003 < accuracy.above_high < 0.02
    assert 86400 in watch.report.periods


@pytest.mark.parametrize("period", [2, 5, 7, 45, 240])
def test_it_finds_a_timer(period):
    load = days(3) + 10 * (np.arange(3 * DAY) % period == 0)
    assert find_timer(load.astype(np.float32)) == period


def test_it_finds_no_timer_in_noise():
    assert find_timer(days(3).astype(np.float32)) is None


def test_pods_are_ready_for_a_timer_and_released_after_it():
    load = days(2.5, level=4, swing=0) + 20 * (np.arange(int(2.5 * DAY)) % 37 == 0)
    played = play(stage_of(load, 2 * DAY))
    assert played.failed_share < 0.003
    assert played.desired.mean() < 9


def test_it_follows_a_level_shift():
    load = days(2.5, swing=0)
    load[2 * DAY + 100 :] *= 3
    desired = play(stage_of(load, 2 * DAY)).desired[4 * 160 :]
    assert 60 <= desired.min() <= desired.mean() <= 78


@given(
    st.lists(
        st.tuples(st.sampled_from([0.0, 1e-9, 1.0, 40.0, 1e9]), st.sampled_from([1, 15, 60, 900, 1e5, 2e6])),
        max_size=40,
    )
)
def test_any_measurements_give_finite_rising_quantiles(measurements):
    watch = Watch(np.zeros(20))
    for demand, seconds in measurements:
        quantiles = np.array(watch.measure(demand, seconds).quantiles)
        assert np.isfinite(quantiles).all() and quantiles[0] >= 0 and (np.diff(quantiles) >= 0).all()


@pytest.mark.parametrize("demand", [None, float("nan"), float("inf"), -1.0])
def test_a_bad_measurement_never_reaches_the_model(demand):
    watch = Watch(days(0.1))
    before = watch.report.provenance.digest
    watch.measure(demand, times=8)
    assert watch.report.provenance.digest == before


def test_a_measurement_that_is_seen_again_counts_once():
    quick, slow = Watch(), Watch()
    for demand in days(0.02).tolist():
        for _ in range(4):
            slow.measure(demand)
            service = quick.service(usage=Usage(at=quick.now + 15, demand=demand))
            quick.show(service, 15)
            quick.show(service, 0)
    assert quick.predictor.forecasts == slow.predictor.forecasts


def test_a_new_unit_starts_again_and_a_removed_service_is_forgotten():
    watch = Watch(days(0.5))
    assert watch.measure(30.0).model == "network"
    watch.fields["unit"] = "cores"
    assert watch.measure(2.0).high < 3
    watch.world.remove(Kind.SERVICE, "web")
    watch.predictor.observe(snapshot := watch.world.snapshot(watch.now), snapshot.changed)
    assert not (watch.predictor.forecasts or watch.predictor.risks or watch.predictor.report().models)


def test_a_long_history_is_studied_a_little_at_each_tick():
    watch = Watch(days(4))
    assert watch.measure(10.0).model == "network"
    assert watch.report.accuracy.samples <= 32 * MOST_LESSONS


class TestHistory:
    @pytest.mark.parametrize(
        ("step", "peaks"), [(15, [3, 7]), (60, [*range(8)]), (120, np.repeat(range(8), 2))]
    )
    def test_any_step_becomes_the_peak_of_each_minute(self, step, peaks):
        assert History.of(Trace("", MONDAY, step, np.arange(8.0))).values.tolist() == list(peaks)

    def test_a_long_gap_is_filled_from_the_day_before_and_marked(self):
        load = days(2)
        load[DAY + 100 : DAY + 200] = np.nan
        history = History.of(Trace("", MONDAY, 60, load))
        assert np.array_equal(history.known, ~np.isnan(load))
        assert np.allclose(history.values[DAY + 100 : DAY + 200], load[100:200])

    def test_only_a_fortnight_is_kept(self):
        history = History()
        for day in range(40):
            history.extend(day * DAY, np.full(DAY, float(day)))
        assert len(history) == KEPT and history.values[-DAY - 1] == 38

    @pytest.mark.parametrize("zone", ["Europe/London", "Australia/Lord_Howe", "America/New_York"])
    @pytest.mark.parametrize("start", [1_772_668_800, 1_774_310_400, 1_790_640_000, 1_792_540_800])
    def test_a_day_of_slots_is_a_day_on_the_wall_clock(self, zone, start):
        clocks = (datetime.fromtimestamp(start + 60 * row, ZoneInfo(zone)) for row in range(13 * DAY + 720))
        history = History.of(Trace("", start, 60, np.array([float(at.hour) for at in clocks])), zone)
        assert len(set(history.values[-1::-DAY])) == 1


class TestProvenance:
    def test_a_model_records_its_data_and_horizon(self):
        watch = Watch(days(1), startup=180.0)
        about = watch.report.provenance
        assert (about.start, about.end, about.horizon) == (MONDAY, MONDAY + 86400, 180)
        assert about.schema == load_prior()[1].schema
        assert about.digest != Watch(days(1, seed=1)).report.provenance.digest

    def test_history_that_overlaps_the_judged_period_is_refused(self):
        watch = Watch(days(2))
        watch.now -= 86400
        forecast = watch.measure(10.0)
        assert forecast.model == "reactive" and "refused" in forecast.note

    @pytest.mark.parametrize(
        ("change", "cause"),
        [({"schema": "x"}, "other features"), ({"versions": {}}, "another format"), (None, "cannot be read")],
    )
    def test_a_model_that_does_not_match_is_refused_and_sizing_goes_on(self, tmp_path, change, cause):
        network, provenance = load_prior()
        (path := tmp_path / "model.npz").write_bytes(b"not a model")
        if change:
            save_prior(path, network.weights, msgspec.structs.replace(provenance, **change))
        forecast = Watch(days(1), Predictor(path)).measure(50.0)
        assert forecast.model == "reactive" and cause in forecast.note and forecast.high > 50

    def test_pretraining_makes_a_model_that_loads_and_forecasts(self, tmp_path):
        pretrain(tmp_path / "model.npz", series=4, passes=10)
        forecast = Watch(days(0.05, swing=0), Predictor(tmp_path / "model.npz")).measure(20.0)
        assert forecast.model == "network" and 15 < forecast.median < 25
