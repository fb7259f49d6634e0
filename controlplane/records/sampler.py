"""Samples each service's load, capacity, forecast and reward into time series."""

from array import array
from collections.abc import Container
from math import nan

import numpy as np
from django.db import transaction

from controlplane.contracts.entities import Service
from controlplane.contracts.reward import Breakdown, read_service, reward
from controlplane.models import Run, SeriesChunk
from controlplane.policy.board import Board
from controlplane.policy.situation import Situation
from controlplane.records.series import chunk, save_chunks
from controlplane.records.status import advised_scales, replicas_of

COLUMNS = (
    "demand",
    "served",
    "capacity",
    "replicas",
    "ready",
    "advised",
    "forecast_low",
    "forecast_median",
    "forecast_high",
    "latency",
    *Breakdown._fields,
)
SAMPLE_EVERY = 14.5  # a little under the usual tick, so that jitter skips none
OPEN_CHUNK_ROWS = 240
NO_REWARD = (nan,) * len(Breakdown._fields)


class SeriesSampler:
    """Keeps each service's open chunk in memory, and saves it again as it grows."""

    def __init__(self, run: Run, policy: str) -> None:
        self._run, self._policy = run, policy
        self._open: dict[str, tuple[array[float], array[float]]] = {}
        self._present: Container[str] = ()
        self._sizes: dict[str, tuple[int, int]] = {}  # at the last sample, and how that had changed
        self._full: list[SeriesChunk] = []
        self._sampled_at = self._saved_at = float("-inf")

    def sample(self, situation: Situation, board: Board) -> None:
        now = situation.snapshot.at
        if now - self._sampled_at < SAMPLE_EVERY:
            return
        self._sampled_at = now
        self._present = situation.snapshot.services
        advice = advised_scales(board)
        for name, service in situation.snapshot.services.items():
            if name not in self._open:
                self._open[name] = (array("d"), array("f"))
            times, values = self._open[name]
            times.append(now)
            values.extend(_sample(service, situation, replicas_of(advice.get(name))))
            values.extend(self._reward(service, now))
            if len(times) == OPEN_CHUNK_ROWS:
                self._full.append(self._chunk(name))
                del self._open[name]

    def save(self) -> None:
        if self._saved_at == self._sampled_at:
            return
        save_chunks([*self._full, *map(self._chunk, self._open)])
        transaction.on_commit(self._saved)

    def _saved(self) -> None:
        self._full.clear()
        self._saved_at = self._sampled_at
        self._open = {name: kept for name, kept in self._open.items() if kept[0][-1] == self._sampled_at}
        self._sizes = {name: size for name, size in self._sizes.items() if name in self._present}

    def _reward(self, service: Service, now: float) -> tuple[float, ...]:
        """It describes the observation after a change, so it goes with the change of the sample before."""
        replicas, change = self._sizes.get(service.name, (service.replicas, 0))
        self._sizes[service.name] = (service.replicas, service.replicas - replicas)
        return reward(read_service(service, now), change) or NO_REWARD

    def _chunk(self, name: str) -> SeriesChunk:
        times, values = self._open[name]
        columns = np.array(values).reshape(-1, len(COLUMNS)).T
        return chunk(self._run, self._policy, name, np.array(times), dict(zip(COLUMNS, columns, strict=True)))


def _sample(service: Service, situation: Situation, advised: int | None) -> tuple[float, ...]:
    usage, forecast = service.measured(situation.snapshot.at), situation.forecasts.get(service.name)
    demand = nan if usage is None or usage.demand is None else usage.demand
    return (
        demand,
        nan if usage is None or usage.served_share is None else demand * usage.served_share,
        service.ready * service.pod_capacity,
        service.replicas,
        service.ready,
        service.replicas if advised is None else advised,
        *((forecast.low, forecast.median, forecast.high) if forecast else (nan, nan, nan)),
        nan if usage is None or usage.latency is None else usage.latency,
    )
