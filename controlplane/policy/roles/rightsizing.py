"""The CPU and memory that a service's pods should ask for, from what they have used.

Sizing CPU to mean use would fight replica scaling: fewer cores raise utilisation, which adds pods, which
lowers use again. So CPU comes from two figures that the replica count does not move: what a pod uses when
it is full, and what all pods use together.
"""

from collections import deque
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from controlplane.contracts.capacity import fewest_replicas
from controlplane.contracts.durations import DAY, MINUTE, WEEK
from controlplane.contracts.entities import Service, Usage

WINDOW = 5 * MINUTE
CPU_HALF_LIFE = DAY
FULL_AT = 0.8  # of its CPU request
CPU_QUANTILE, CPU_MARGIN, MEMORY_MARGIN = 0.98, 1.05, 1.12
TELLING_LOAD = 0.3  # below this share of a pod's capacity, idle use says little about a full pod
FULL_POD_WINDOWS = 6
KILL_MARGIN = 1.2  # a pod that was killed needed more than it had


@dataclass(slots=True)
class Window:
    start: float
    total_cpu: float = 0.0  # peaks
    memory: float = 0.0
    cpu_sum: float = 0.0  # over the samples with a telling load
    load_sum: float = 0.0


@dataclass(slots=True)
class UsageHistory:
    """A week of five-minute peaks. What is drawn from it changes only when a window closes."""

    windows: deque[Window] = field(default_factory=deque)
    latest: float = float("-inf")
    total_cpu: float = 0.0
    memory: float = 0.0
    full_pod_cpu: float = 0.0
    size: float = 0.0  # the CPU request at which that was learnt

    @property
    def has_seen_a_day(self) -> bool:
        return len(self.windows) > DAY / WINDOW

    @property
    def peak_memory(self) -> float:
        return max(self.memory, self.windows[-1].memory) if self.windows else self.memory

    def add(self, service: Service, usage: Usage) -> None:
        if usage.at <= self.latest:
            return
        self.latest = usage.at
        if not self.windows or usage.at - self.windows[-1].start >= WINDOW:
            self._sum_up(usage.at)
            self.windows.append(Window(usage.at))
        if service.cpu != self.size:  # pods of another size may have been throttled
            self.size, self.full_pod_cpu = service.cpu, 0.0
            for window in self.windows:
                window.cpu_sum = window.load_sum = 0.0
        window = self.windows[-1]
        window.memory = max(window.memory, usage.memory or 0.0)
        settled = service.ready == service.replicas > 0 and not (service.rolling_out or usage.doubted)
        if (
            usage.cpu is None or usage.demand is None or not settled
        ):  # starting pods burn CPU that is not load
            return
        load = usage.demand / (service.ready * service.pod_capacity)
        # A throttled pod would have used more than it could.
        wanted = usage.cpu / FULL_AT if usage.saturated else usage.cpu * max(1.0, load)
        window.total_cpu = max(window.total_cpu, wanted * service.ready)
        if load >= TELLING_LOAD and not usage.saturated:
            window.cpu_sum += usage.cpu
            window.load_sum += min(1.0, load)

    def note_kill(self, memory: float) -> None:
        """A pod may die before any sample, so the kill itself says that this much was not enough."""
        self.memory = max(self.memory, memory * KILL_MARGIN)
        if self.windows:
            self.windows[-1].memory = max(self.windows[-1].memory, memory * KILL_MARGIN)

    def cpu_target(self, service: Service) -> float:
        fewest = max(1, fewest_replicas(service))
        if fewest >= service.max_replicas:  # no replica can be added, so the size must carry the peaks
            target = self.total_cpu / fewest * CPU_MARGIN
            return target if target and (self.has_seen_a_day or target > service.cpu) else service.cpu
        target = self.full_pod_cpu / FULL_AT or service.cpu
        if self.has_seen_a_day and self.total_cpu:  # its fewest pods may be more than it ever fills
            target = min(target, self.total_cpu / fewest / FULL_AT)
        return target

    def memory_target(self, service: Service) -> float:
        target = self.peak_memory * MEMORY_MARGIN
        return target if target and (self.has_seen_a_day or target > service.memory) else service.memory

    def _sum_up(self, now: float) -> None:
        while self.windows and now - self.windows[0].start > WEEK:
            self.windows.popleft()
        self.total_cpu = 0.0
        if measured := [window for window in self.windows if window.total_cpu]:
            cpu = np.array([window.total_cpu for window in measured])
            weights = 0.5 ** ((now - np.array([window.start for window in measured])) / CPU_HALF_LIFE)
            self.total_cpu = float(np.quantile(cpu, CPU_QUANTILE, weights=weights, method="inverted_cdf"))
        self.memory = max([window.memory for window in self.windows], default=0.0)
        telling = list(
            islice((window for window in reversed(self.windows) if window.load_sum), DAY // WINDOW)
        )
        enough = len(telling) >= FULL_POD_WINDOWS
        self.full_pod_cpu = (
            sum(w.cpu_sum for w in telling) / sum(w.load_sum for w in telling) if enough else 0.0
        )
