"""Our controller on a stage: the same cycle that runs a live cluster."""

from collections.abc import Callable, Sequence
from itertools import count
from math import nan
from typing import NamedTuple

import numpy as np

from controlplane.contracts.forecast import PredictionReport
from controlplane.contracts.journal import JournalStore
from controlplane.contracts.trace import Series
from controlplane.execution.controller import Controller, Recorder
from controlplane.policy.replicas import ReplicaRule
from controlplane.policy.roles import specialists
from controlplane.simulation.replay import ReplayBackend, Stage
from evaluation.replay.outcomes import Timeline, timeline_of

PROGRESS_EVERY = 240


class Performance(NamedTuple):
    timeline: Timeline
    forecasts: Series  # low, median and high at each tick
    prediction: PredictionReport


def play_controller(
    stage: Stage,
    rule: ReplicaRule | None = None,
    recorders: Sequence[Recorder] = (),
    store: JournalStore | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Performance:
    backend, ids = ReplayBackend(stage), count(1)
    controller = Controller(
        backend,
        specialists(rule),
        may_write=True,
        store=store,
        recorders=recorders,
        new_id=lambda: f"w{next(ids)}",
    )
    controller.predictor.learn(backend.service, stage.history)
    ticks, forecasts = len(stage.rates), controller.predictor.forecasts
    band = np.full((ticks, 3), nan)
    for tick in range(ticks):
        if tick % PROGRESS_EVERY == 0:
            progress(tick / ticks)
        controller.tick()
        if forecast := forecasts.get(stage.name):
            band[tick] = forecast.low, forecast.median, forecast.high
        backend.advance()
    desired = np.array(backend.desired[:ticks], np.int64)
    return Performance(timeline_of(stage, desired), band.T, controller.predictor.report())
