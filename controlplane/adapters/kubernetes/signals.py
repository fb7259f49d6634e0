"""The latest measurements. Each source has a thread of its own, so one that hangs delays no other."""

import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from controlplane.adapters.kubernetes.client import NODE_METRICS, POD_METRICS, Client
from controlplane.adapters.kubernetes.objects import Amounts, Key, Object, Part
from controlplane.adapters.kubernetes.quantity import quantity
from controlplane.adapters.prometheus import live
from controlplane.adapters.prometheus.client import Prometheus
from controlplane.contracts.durations import parse_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.samples import Sample, Traffic, Use

REST = 3  # times a read's own duration, so that a struggling server is asked less often
LONGEST_REST = 15.0
NODE_INTERVALS, PROMETHEUS_INTERVALS = 8, 2.5
NOTHING = live.Reading({}, set(), 0)


class Poller[T]:
    """A read that fails leaves `value` empty: what is old must not pass for what is current."""

    def __init__(self, read: Callable[[], T], empty: T, interval: float) -> None:
        self.value, self.failure = empty, ""
        self.arrived = threading.Event()
        self._read, self._empty, self._interval = read, empty, interval

    def poll(self) -> None:
        try:
            self.value, self.failure = self._read(), ""
        except InputError as error:
            self.value, self.failure = self._empty, str(error)
        self.arrived.set()

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            began = time.monotonic()
            self.poll()
            took = time.monotonic() - began
            stopping.wait(max(self._interval - took, min(REST * took, LONGEST_REST)))


class _ContainerMetrics(Part, frozen=True):
    name: str = ""
    usage: Amounts = {}


class _Metrics(Object, frozen=True):
    timestamp: datetime | None = None
    window: str = "0s"
    usage: Amounts = {}  # of a node
    containers: tuple[_ContainerMetrics, ...] | None = None


class _MetricsList(Part, frozen=True):
    items: tuple[_Metrics, ...] | None = None


def _use(usage: Amounts) -> Use:
    return Use(quantity(usage["cpu"]), quantity(usage["memory"]) if "memory" in usage else None)


def _read_samples(client: Client, path: str) -> dict[Key, Sample]:
    """A node's sample has one container, with no name."""
    samples = {}
    for item in client.get(path, _MetricsList).items or ():
        try:
            used = {
                one.name: _use(one.usage) for one in item.containers or [_ContainerMetrics(usage=item.usage)]
            }
            window = parse_duration(item.window)
        except ValueError, KeyError:  # one unreadable sample is one missing sample
            continue
        if item.timestamp:
            samples[item.key] = Sample(item.timestamp.timestamp(), window, used)
    return samples


class Signals:
    def __init__(
        self,
        client: Client,
        namespace: str | None,
        prometheus: Prometheus | None,
        queries: live.Queries,
        interval: float,
        clock: Callable[[], float],
    ) -> None:
        self.pods: Poller[dict[Key, Sample]]
        self.pods = Poller(partial(_read_samples, client, POD_METRICS.path(namespace)), {}, interval)
        self.nodes: Poller[dict[Key, Sample]]
        self.nodes = Poller(
            partial(_read_samples, client, NODE_METRICS.path()), {}, NODE_INTERVALS * interval
        )
        self.pollers: list[Poller[Any]] = [self.pods, self.nodes]
        self._clock, self._knows_age = clock, bool(queries.sampled_at)
        self._stopping = threading.Event()
        slower = PROMETHEUS_INTERVALS * interval

        def ask(query: str, join: Callable[..., float]) -> Poller[live.Reading]:
            if not prometheus or not query:
                return Poller(lambda: NOTHING, NOTHING, slower)
            self.pollers.append(
                Poller(lambda: live.read(prometheus, query, namespace, clock(), join), NOTHING, slower)
            )
            return self.pollers[-1]

        def stand_in() -> dict[Key, Sample]:
            return live.pod_samples(prometheus, queries, clock()) if prometheus and self.pods.failure else {}

        self._requests, self._errors = ask(queries.requests, sum), ask(queries.errors, sum)
        self._latency, self._sampled_at = ask(queries.latency, max), ask(queries.sampled_at, max)
        self._stand_in: Poller[dict[Key, Sample]] = Poller(stand_in, {}, slower)
        self.pollers.append(self._stand_in)

    def start(self) -> None:
        for poller in self.pollers:
            threading.Thread(target=poller.run, args=[self._stopping], name="signal", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def pod_samples(self) -> dict[Key, Sample]:
        return self.pods.value or self._stand_in.value

    def traffic(self) -> dict[Key, Traffic]:
        requests, sampled_at = self._requests.value, self._sampled_at.value.values
        errors, latency = self._errors.value.values, self._latency.value.values
        guess = live.scrape_time(self._clock())
        return {
            key: Traffic(
                sampled_at.get(key, guess), rate, errors.get(key), latency.get(key), key in requests.warned
            )
            for key, rate in requests.values.items()
            if key in sampled_at or not self._knows_age  # a rate lingers after its series have ended
        }

    def troubles(self) -> dict[str, str]:
        """By source, what an operator should know of it."""
        found = {}
        if self.pods.failure and not self._stand_in.value:
            found["metrics API"] = f"The metrics API gives no CPU or memory: {self.pods.failure}"
        for name, poller in (
            ("requests", self._requests),
            ("errors", self._errors),
            ("latency", self._latency),
        ):
            if poller.failure:
                found[f"{name} query"] = f"The {name} query failed: {poller.failure}"
            elif poller.value.unplaced and not poller.value.values:
                needs = f"namespace and one of {', '.join(live.WORKLOAD_LABELS)} or pod"
                found[f"{name} query"] = (
                    f"The {name} query names no workload. Its series need the labels {needs}."
                )
        # Only the user's own query lacks an age. It is meant to match, where the usual names may well not.
        if not self._knows_age and self._requests.arrived.is_set() and not self._requests.value.values:
            found.setdefault(
                "requests query", "The requests query gives no value. Check its metric and labels."
            )
        return found
