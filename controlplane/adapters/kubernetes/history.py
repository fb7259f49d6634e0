"""Past demand from Prometheus, so that forecasts work from the start.

It loads beside the loop, never in its way.
"""

import threading
from collections.abc import Callable, Iterator, Mapping

from controlplane.adapters.kubernetes.gauge import CORES, REQUESTS
from controlplane.adapters.kubernetes.objects import Key
from controlplane.adapters.prometheus import live
from controlplane.adapters.prometheus.client import Prometheus, PrometheusError
from controlplane.contracts.entities import Service
from controlplane.contracts.trace import Trace

FIRST_RETRY, LAST_RETRY = 5.0, 900.0


class History:
    def __init__(
        self, prometheus: Prometheus, queries: live.Queries, namespace: str | None, clock: Callable[[], float]
    ) -> None:
        self.failure = ""
        self.loaded = threading.Event()
        self._prometheus, self._queries, self._namespace, self._clock = prometheus, queries, namespace, clock
        self._traces: dict[str, tuple[str, Trace]] = {}  # by service, with its unit
        self._stopping = threading.Event()

    def start(self, workloads: set[Key]) -> None:
        threading.Thread(target=self._load, args=[workloads], name="history", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def take(self, services: Mapping[str, Service]) -> Iterator[tuple[Service, Trace]]:
        """Each history once, as soon as its service is measured in the same unit."""
        for name, (unit, trace) in list(self._traces.items()):
            if (service := services.get(name)) and service.unit == unit:
                del self._traces[name]
                yield service, trace

    def _load(self, workloads: set[Key]) -> None:
        pause = FIRST_RETRY
        for unit, query in (REQUESTS, self._queries.requests), (CORES, self._queries.cpu):
            while workloads:
                try:
                    traces = live.history(self._prometheus, query, self._namespace, workloads, self._clock())
                except PrometheusError as error:
                    self.failure = f"History could not be loaded, so forecasts start from nothing: {error}"
                    if self._stopping.wait(pause):
                        return
                    pause = min(LAST_RETRY, 2 * pause)
                else:
                    self._traces.update({trace.name: (unit, trace) for trace in traces.values()})
                    workloads, self.failure = workloads - traces.keys(), ""
                    break
        self.loaded.set()
