"""One tick of a live run: take in the cluster, let the controller act, and tell of what is not working."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from controlplane.adapters.kubernetes.live import LiveCluster
from controlplane.contracts.entities import Service
from controlplane.contracts.trace import Trace
from controlplane.execution.controller import Controller

LEARNING_A_TICK = 0.5  # seconds, so that a thousand histories delay no scale-up for long
CYCLES_A_TICK = 200  # then new measurements are taken in, so that a scale-up never waits behind a long queue


class Tell(Protocol):
    def __call__(self, at: float, kind: str, text: str, service: str = "") -> None: ...


class Past(Protocol):
    def take(self, services: Mapping[str, Service]) -> Iterable[tuple[Service, Trace]]: ...


class LiveLoop:
    """`cluster` is None for a run that has only a gateway. `past` stands in for Prometheus's history."""

    def __init__(
        self,
        controller: Controller,
        cluster: LiveCluster | None,
        listeners: Sequence[Tell] = (),
        stands_by: Callable[[], bool] = lambda: False,
        past: Past | None = None,
    ) -> None:
        self.controller, self.cluster = controller, cluster
        self._past = past or (cluster.history if cluster else None)
        self._listeners, self._stands_by = listeners, stands_by
        self._troubles: dict[str, str] = {}
        self._has_more = False
        self._began = 0.0
        self.longest_wait = 0.0  # from taking in measurements to the last write that they called for

    def tick(self) -> None:
        controller, cluster = self.controller, self.cluster
        if not self._has_more:
            self._began = time.monotonic()
        if cluster:
            cluster.before_tick(self._stands_by())
        selected = controller.tick(CYCLES_A_TICK)
        self._has_more = selected == CYCLES_A_TICK
        if selected:
            self.longest_wait = max(self.longest_wait, time.monotonic() - self._began)
        if cluster:
            for service, done in cluster.after_tick(controller.situation.snapshot, self._may_write):
                self._tell("resize", done, service)
            self._learn()
            self._report(cluster.troubles())

    def wait(self, interval: float) -> None:
        """Until the next measurements are in. A source that hangs only makes it a little longer."""
        if self._has_more:
            return
        if self.cluster:
            self.cluster.signals.pods.arrived.wait(1.25 * interval)
            self.cluster.signals.pods.arrived.clear()
        else:
            time.sleep(interval)

    def _may_write(self) -> bool:
        return self.controller.guards.may_write and not self.controller.journal.store.hindrance()

    def _learn(self) -> None:
        until, services = time.monotonic() + LEARNING_A_TICK, self.controller.situation.snapshot.services
        for service, trace in self._past.take(services) if self._past else ():
            self.controller.predictor.learn(service, trace)
            if time.monotonic() > until:
                break

    def _report(self, troubles: dict[str, str]) -> None:
        for source in troubles.keys() - self._troubles.keys():
            self._tell("source-failed", troubles[source])
        for source in self._troubles.keys() - troubles.keys():
            self._tell("source-restored", f"The {source} can be read again.")
        self._troubles = troubles

    def _tell(self, kind: str, text: str, service: str = "") -> None:
        for listener in self._listeners:
            listener(self.controller.situation.snapshot.at, kind, text, service)
