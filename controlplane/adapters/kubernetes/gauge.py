"""One workload's demand, and what we learn of it: what a pod can serve, and how long one takes to start."""

import math
from collections import deque

from controlplane.adapters.kubernetes.annotations import Settings
from controlplane.adapters.kubernetes.load import Load
from controlplane.adapters.kubernetes.objects import Pod
from controlplane.adapters.kubernetes.pods import seconds
from controlplane.contracts.durations import HOUR, MINUTE
from controlplane.contracts.entities import MAX_METRIC_AGE, Usage
from controlplane.contracts.samples import Traffic

CORES, REQUESTS = "cores", "req/s"
MEMORY = 6 * HOUR  # after which a lesson counts for a third
STEADY = 0.2  # CPU lags requests, so the two are only compared while requests change by less than this
UNKNOWN_STARTUP, QUICKEST_STARTUP, SLOWEST_STARTUP = 60.0, 10.0, 30 * MINUTE


class Startups:
    def __init__(self) -> None:
        self.served: set[str] = set()  # the uids of living pods that have been ready
        self._times: deque[float] = deque(maxlen=10)

    def notice(self, pod: Pod) -> None:
        ready = pod.status.condition("Ready")
        if ready.status != "True" or pod.metadata.uid in self.served:
            return
        self.served.add(pod.metadata.uid)
        took = seconds(ready.last_transition_time) - seconds(pod.metadata.creation_timestamp)
        # A pod that we meet late may have turned ready more than once.
        if took <= SLOWEST_STARTUP and not any(one.restart_count for one in pod.status.container_statuses):
            self._times.append(took)

    @property
    def usual(self) -> float:
        """The upper quartile of the latest starts."""
        times = sorted(self._times)
        return max(QUICKEST_STARTUP, times[3 * len(times) // 4]) if times else UNKNOWN_STARTUP


class Knee:
    """The rate per pod at which latency leaves its objective."""

    def __init__(self) -> None:
        self._proven = 0.0  # the most that was served in time, fading
        self._limit: tuple[float, float] | None = None  # and the floor beneath it
        self._at = self._slow_at = 0.0

    def notice(self, at: float, rate: float, in_time: bool, by_cpu: float | None) -> None:
        self._proven *= math.exp(-max(0.0, at - self._at) / MEMORY)
        self._at = at
        if self._limit and at - self._slow_at > MEMORY:
            self._limit = None
        if in_time:
            self._proven = max(self._proven, rate)
            if self._limit and rate > self._limit[0]:
                self._limit = rate, self._limit[1]
            return
        # A slow dependency looks the same, and no number of pods cures it. So a pod's capacity at most
        # halves, and slowness at a rate below that teaches nothing.
        limit, floor = self._limit or (math.inf, (self._proven or min(rate, by_cpu or rate)) / 2)
        if rate > floor:
            self._limit, self._slow_at = (max(floor, min(limit, 0.9 * rate)), floor), at

    def capacity(self, by_cpu: float | None) -> float | None:
        known = max(by_cpu or 0.0, self._proven)
        if self._limit:
            return min(self._limit[0], known or math.inf)
        return known or None


class Gauge:
    """Demand is in cores until Prometheus reports requests, and in requests from then on.

    `full` is the cores at which a pod is full, where no latency says so.
    """

    def __init__(self) -> None:
        self.unit = CORES
        self.usage: Usage | None = None
        self.note = ""
        self._knee = Knee()
        self._requests = self._cores = 0.0  # fading sums, whose ratio is the requests that one core serves
        self._per_core_now = math.inf
        self._last: Traffic | None = None

    def capacity(self, settings: Settings, full: float) -> float | None:
        if self.unit == CORES:
            return full or None
        if settings.pod_rps:
            return settings.pod_rps
        by_cpu = self._by_cpu(full)
        return self._knee.capacity(by_cpu) if settings.latency_slo else by_cpu

    def update(
        self,
        load: Load | None,
        traffic: Traffic | None,
        settings: Settings,
        full: float,
        ready: int,
        now: float,
    ) -> None:
        if traffic and abs(now - traffic.at) > MAX_METRIC_AGE:
            traffic = None
        if traffic:
            self._learn(load, traffic, settings, full, ready)
            # Until a pod's capacity is known in requests, CPU is the better guide.
            if settings.pod_rps or self._knee.capacity(self._by_cpu(full)):
                self.unit = REQUESTS
        usage, self.note = self._usage(load, traffic)
        if usage and self.capacity(settings, full) is None:
            usage, self.note = (
                None,
                "It has no CPU request, so nothing says when a pod is full. Set one, or pod-rps.",
            )
        # A pod that goes takes its sample along. That is no fall in load, so only a newer sample lowers it.
        if traffic or not _is_thinned(usage, self.usage):
            self.usage = usage

    def _usage(self, load: Load | None, traffic: Traffic | None) -> tuple[Usage | None, str]:
        note = ""
        if traffic and self.unit == REQUESTS:
            at, demand, doubted = traffic.at, traffic.requests, traffic.warned
        elif load and self.unit == CORES:
            at, demand, doubted = load.at, load.cores, load.doubted
        elif load and self._cores:
            at, demand, doubted = load.at, load.cores * self._requests / self._cores, True
            note = "Its request rate is missing. CPU stands in for it, which can add pods but removes none."
        else:
            return None, "Its request rate is missing." if self.unit == REQUESTS else ""
        counted = traffic and traffic.errors is not None and traffic.requests
        usage = Usage(
            at=at,
            demand=demand,
            saturated=bool(load and load.saturated),
            doubted=doubted,
            served_share=max(0.0, 1 - (traffic.errors or 0) / traffic.requests)
            if traffic and counted
            else None,
            latency=traffic.latency if traffic else None,
            cpu=load.cores / load.pods if load else None,
            memory=load.memory if load else None,
        )
        return usage, note

    def _by_cpu(self, full: float) -> float | None:
        return full * min(self._requests / self._cores, self._per_core_now) or None if self._cores else None

    def _learn(
        self, load: Load | None, traffic: Traffic, settings: Settings, full: float, ready: int
    ) -> None:
        last, rate = self._last, traffic.requests
        self._per_core_now = math.inf
        if traffic.warned or not rate:
            return
        if load and load.cores >= full * load.pods / 2 > 0:
            # Busy pods are believed at once: a new release may have made each request dearer.
            self._per_core_now = rate / load.cores
        if last and traffic.at <= last.at:
            return
        self._last = traffic
        if last and abs(rate - last.requests) > STEADY * last.requests:
            return
        if load and load.cores and not load.doubted and not (load.saturated and self._cores):
            # Busy times weigh most, since an idle pod's CPU is mostly overhead.
            fade = math.exp(-(traffic.at - last.at) / MEMORY) if last else 0.0
            self._requests = self._requests * fade + rate * rate
            self._cores = self._cores * fade + rate * load.cores
        if settings.latency_slo and traffic.latency is not None and ready:
            in_time = (
                traffic.latency <= settings.latency_slo and (traffic.errors or 0) <= (1 - settings.slo) * rate
            )
            self._knee.notice(traffic.at, rate / ready, in_time, self._by_cpu(full))


def _is_thinned(usage: Usage | None, last: Usage | None) -> bool:
    return bool(usage and last and usage.at == last.at and (usage.demand or 0) < (last.demand or 0))
