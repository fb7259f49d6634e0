"""The CPU and memory that a service's pods should ask for, from what they have used.

Sizing CPU to mean use would fight replica scaling: fewer cores raise utilisation, which adds pods, which
lowers use again. So CPU comes from two figures that the replica count does not move: what a pod uses when
it is full, and what all pods use together.
"""

from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from controlplane.contracts.capacity import fewest_replicas
from controlplane.contracts.durations import DAY, MINUTE, WEEK
from controlplane.contracts.entities import FULL_POD, Service, Usage
from controlplane.contracts.trace import Series
from controlplane.policy.roles.outlook import Outlook

WINDOW = 5 * MINUTE
CPU_HALF_LIFE = DAY
CPU_QUANTILE, CPU_MARGIN, MEMORY_MARGIN = 0.98, 1.05, 1.12
TELLING_LOAD = 0.3  # below this share of a pod's capacity, idle use says little about a full pod
FULL_POD_WINDOWS = 6
KILL_MARGIN = 1.2  # a pod that was killed needed more than it had


class Window(Struct):
    start: float
    total_cpu: float = 0.0  # peaks
    memory: float = 0.0
    cpu_sum: float = 0.0  # over the samples with a telling load
    load_sum: float = 0.0


@dataclass(slots=True)
class UsageHistory:
    """A week of five-minute peaks. What is drawn from it changes only when a window closes."""

    window: Window | None = None  # the open one
    closed: Series = field(default_factory=lambda: np.empty((0, len(Window.__struct_fields__))))
    outlook: Outlook = field(default_factory=Outlook)
    latest: float = float("-inf")
    total_cpu: float = 0.0
    coming_cpu: float = 0.0  # less than that on a day that is known to be quieter
    memory: float = 0.0
    full_pod_cpu: float = 0.0
    size: float = 0.0  # the CPU request at which that was learnt

    @property
    def has_seen_a_day(self) -> bool:
        return len(self.closed) >= DAY / WINDOW

    @property
    def peak_memory(self) -> float:
        return max(self.memory, self.window.memory) if self.window else self.memory

    def add(self, service: Service, usage: Usage) -> None:
        if usage.at <= self.latest:
            return
        self.latest = usage.at
        window = self.window
        if window is None or usage.at - window.start >= WINDOW:
            if window:
                self._close(window, usage.at)
            window = self.window = Window(usage.at)
        if service.cpu != self.size:  # pods of another size may have been throttled
            self.size, self.full_pod_cpu = service.cpu, 0.0
            self.closed[:, -2:] = window.cpu_sum = window.load_sum = 0.0
        window.memory = max(window.memory, usage.memory or 0.0)
        settled = service.ready == service.replicas > 0 and not (service.rolling_out or usage.doubted)
        # Starting pods burn CPU that is not load.
        if usage.cpu is None or usage.demand is None or not settled:
            return
        load = usage.demand / (service.ready * service.pod_capacity)
        # A throttled pod would have used more than it could.
        wanted = usage.cpu / FULL_POD if usage.saturated else usage.cpu * max(1.0, load)
        window.total_cpu = max(window.total_cpu, wanted * service.ready)
        if load >= TELLING_LOAD and not usage.saturated:
            window.cpu_sum += usage.cpu
            window.load_sum += min(1.0, load)

    def note_kill(self, memory: float) -> None:
        """A pod may die before any sample, so the kill itself says that this much was not enough."""
        self.memory = max(self.memory, memory * KILL_MARGIN)
        if self.window:
            self.window.memory = max(self.window.memory, memory * KILL_MARGIN)

    def cpu_target(self, service: Service) -> float:
        fewest = max(1, fewest_replicas(service))
        if fewest >= service.max_replicas:  # no replica can be added, so the size must carry the peaks
            target = self.coming_cpu / fewest * CPU_MARGIN
            return target if target and (self.has_seen_a_day or target > service.cpu) else service.cpu
        target = self.full_pod_cpu / FULL_POD or service.cpu
        if self.has_seen_a_day and self.total_cpu:  # its fewest pods may be more than it ever fills
            target = min(target, self.total_cpu / fewest / FULL_POD)
        return target

    def memory_target(self, service: Service) -> float:
        target = self.peak_memory * MEMORY_MARGIN
        return target if target and (self.has_seen_a_day or target > service.memory) else service.memory

    def _close(self, window: Window, now: float) -> None:
        closed = np.vstack((self.closed, astuple(window)))
        self.closed = closed[now - closed[:, 0] <= WEEK]
        starts, cpu, memory, cpu_sums, load_sums = self.closed.T
        if window.total_cpu:
            self.outlook.add(window.start, min(now - window.start, 2 * WINDOW), window.total_cpu)
        self.total_cpu = _high_use(cpu[cpu > 0], now - starts[cpu > 0])
        self.coming_cpu = min(self.total_cpu, self.outlook.ceiling(now))
        self.memory = float(memory.max(initial=0.0))
        telling = np.flatnonzero(load_sums)[-int(DAY // WINDOW) :]
        enough = len(telling) >= FULL_POD_WINDOWS
        self.full_pod_cpu = float(cpu_sums[telling].sum() / load_sums[telling].sum()) if enough else 0.0


def _high_use(cpu: Series, ages: Series) -> float:
    """A quantile with fading weights. NumPy's own takes several times as long at this size."""
    if not len(cpu):
        return 0.0
    order = cpu.argsort()
    weights = np.exp2(-ages[order] / CPU_HALF_LIFE).cumsum()
    return float(cpu[order[weights.searchsorted(CPU_QUANTILE * weights[-1])]])
