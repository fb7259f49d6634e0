"""Generated load before the real controller, on the replay backend. One pod serves a demand of 1."""

import math
from typing import NamedTuple

import numpy as np

from controlplane.contracts.entities import Kind, Service, Usage
from controlplane.contracts.snapshot import World
from controlplane.contracts.trace import Trace
from controlplane.prediction.predictor import Predictor
from controlplane.simulation.replay import Stage
from evaluation.replay.outcomes import totals
from evaluation.replay.play import play_controller

MONDAY = 1_767_571_200.0
DAY = 1440


def days(count, level=20.0, swing=0.5, noise=0.04, seed=0):
    minutes = np.arange(int(count * DAY))
    shape = level * (1 - swing * np.cos(2 * np.pi * minutes / DAY))
    return shape * np.random.default_rng(seed).lognormal(0, noise, len(minutes))


def stage_of(load, history, start=MONDAY, **fields):
    """`load` has a value a minute, of which the first `history` are learnt from."""
    fields.setdefault("initial", math.ceil(load[history] / 0.7))
    past = Trace("web", start, 60, np.asarray(load[:history], float))
    return Stage(
        "web", float(start) + 60 * history, np.repeat(load[history:], 4).astype(float), past, 1.0, **fields
    )


class Played(NamedTuple):
    desired: np.ndarray
    ready: np.ndarray
    failed_share: float
    pod_hours: float
    report: object


def play(stage, rule=None):
    timeline, _, report = play_controller(stage, rule)
    total = totals(stage.need, *timeline)
    return Played(*timeline, total.failed_share, total.pod_hours, report)


class Watch:
    """A predictor alone."""

    def __init__(self, history=(), predictor=None, **fields):
        self.predictor, self.world, self.fields = predictor or Predictor(), World(), fields
        self.now = MONDAY + 60 * len(history)
        if len(history):
            self.predictor.learn(self.service(), Trace("web", MONDAY, 60, np.asarray(history, float)))

    def service(self, **fields):
        return Service(**{"name": "web", "replicas": 30, "ready": 30} | self.fields | fields)

    def show(self, entity, seconds=15):
        self.now += seconds
        self.world.put(entity)
        snapshot = self.world.snapshot(self.now)
        self.predictor.observe(snapshot, {kind: snapshot.tables[kind] for kind in Kind})

    def measure(self, demand, seconds=15, times=1, **usage):
        demand = None if demand is None else float(demand)
        for _ in range(times):
            self.show(self.service(usage=Usage(at=self.now + seconds, demand=demand, **usage)), seconds)
        return self.predictor.forecasts.get("web")

    @property
    def report(self):
        return self.predictor.report().models[0]
