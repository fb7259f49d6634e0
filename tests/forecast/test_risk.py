import numpy as np
import pytest

from controlplane.contracts.entities import Node, OomKill
from controlplane.prediction.risk import Odds
from tests.forecast.support import DAY, Watch, days, play, stage_of


def test_overload_is_likelier_with_fewer_pods():
    chances = []
    for ready in (15, 21, 40):
        watch = Watch(days(0.5, swing=0), ready=ready)
        watch.measure(20.0)
        chances.append(watch.predictor.risks["service/web"].overload)
    assert chances[0] > 0.9 > chances[1] > 0.01 > chances[2]


def test_overload_chances_beat_the_base_rate():
    (overload,) = play(stage_of(days(3), DAY, slo=0.99)).report.risks
    assert overload.samples > DAY and overload.brier < overload.base_brier
    assert sum(one.predicted * one.samples for one in overload.bins) / overload.samples == pytest.approx(
        overload.base_rate, rel=0.2
    )


def test_a_leak_is_a_risk_before_the_kill_and_steady_use_is_not():
    leaking, steady = Watch(memory=1000.0), Watch(memory=1000.0)
    for minute in range(12):
        leaking.measure(1.0, 60, memory=400.0 + 40 * minute)
        steady.measure(1.0, 60, memory=840.0)
    assert leaking.predictor.risks["service/web"].oom > 0.5
    assert steady.predictor.risks["service/web"].oom < 0.05

    leaking.fields["oom"] = OomKill(at=leaking.now, memory=1000.0)
    leaking.measure(1.0, times=5, memory=100.0)
    (oom,) = (one for one in leaking.predictor.report().risks if one.risk == "oom")
    assert oom.base_rate * oom.samples == pytest.approx(1)


def test_without_a_measurement_there_is_no_chance_to_give():
    watch = Watch(memory=1000.0)
    watch.measure(None)
    risk = watch.predictor.risks["service/web"]
    assert risk.overload is None and risk.oom is None


def test_a_node_under_pressure_is_at_risk():
    watch = Watch()
    for name, pressure in (("calm", False), ("strained", True)):
        watch.show(Node(name=name, cpu=8, memory=8, pressure=pressure))
    risks = watch.predictor.risks
    assert risks["node/calm"].node_failure < 0.01 < 0.5 < risks["node/strained"].node_failure


def test_an_assumed_chance_gives_way_to_what_happens():
    odds, random = Odds("test", [0.9]), np.random.default_rng(0)
    for window in range(2000):
        chance = odds.judge("one", 0, random.random() < 0.2, float(window), 1.0)
    assert chance == pytest.approx(0.2, abs=0.03)
