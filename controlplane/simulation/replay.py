"""One service under recorded traffic.

At each tick a policy has seen the tick before, and nothing later. A pod is paid from the tick at which it
is ordered, and serves one start-up time later. Requests above the ready pods' capacity fail.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace
from numba.extending import register_jitable

from controlplane.contracts.actions import Scale
from controlplane.contracts.backend import Finding, Operation, Proof, Receipt, Reply
from controlplane.contracts.entities import Mode, Service, Tenant, Usage
from controlplane.contracts.snapshot import Snapshot, World
from controlplane.contracts.trace import Series, Trace

TICK = 15
TENANT = "replay"


@register_jitable
def ready_at(desired: Any, tick: int, delay: int, initial: int) -> int:
    """Scale-down is immediate and cancels the newest pods first, so a pod is ready when it has been wanted
    for the whole of its start-up."""
    ready = initial if tick < delay else desired[tick]
    for earlier in range(max(0, tick - delay), tick + 1):
        ready = min(ready, desired[earlier])
    return int(ready)


@dataclass(frozen=True, eq=False)
class Stage:
    """What every policy in one replay faces."""

    name: str
    start: float  # of the first scored tick
    rates: Series  # requests a second in each scored tick; NaN in a gap
    history: Trace  # what came before, for a policy to learn from
    pod_rps: float
    initial: int  # ready pods at the start
    delay: int = 4  # ticks of start-up
    lag: int = 0  # ticks by which measurements are late, beyond the usual one
    saturating: bool = False  # only CPU is measured, so load above capacity cannot be seen
    slo: float = 0.999
    min_replicas: int = 1
    max_replicas: int = 400
    timezone: str = "UTC"

    @cached_property
    def need(self) -> Series:
        """The load in pods."""
        return self.rates / self.pod_rps

    @cached_property
    def times(self) -> Series:
        return self.start + TICK * np.arange(len(self.rates), dtype=np.float64)


class ReplayBackend:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.desired: list[int] = [stage.initial]  # one count a tick; the last is the present tick's
        self.service = Service(
            name=stage.name,
            tenant=TENANT,
            mode=Mode.CONTROL,
            version="0",
            replicas=stage.initial,
            ready=stage.initial,
            min_replicas=stage.min_replicas,
            max_replicas=stage.max_replicas,
            slo=stage.slo,
            startup=float(stage.delay * TICK),
            pod_capacity=stage.pod_rps,
            timezone=stage.timezone,
        )
        self._rates: list[float] = stage.rates.tolist()
        self._ready: list[int] = []  # in each tick that is over
        self._applied: set[str] = set()
        self._world = World()
        self._world.put(Tenant(name=TENANT))

    @property
    def tick(self) -> int:
        return len(self.desired) - 1

    def advance(self, ticks: int = 1) -> None:
        """Let the present tick's traffic pass, or that of several."""
        for _ in range(ticks):
            self._ready.append(self._ready_now())
            self.desired.append(self.service.replicas)
        self._show(ready=self._ready[-1], usage=self._measurement(self.tick - 1 - self.stage.lag))

    def observe(self) -> Snapshot:
        self._world.put(self.service)
        return self._world.snapshot(self.stage.start + TICK * self.tick)

    def apply(self, operation: Operation) -> Receipt:
        action = operation.proposal.action
        if not isinstance(action, Scale):
            return Receipt(Reply.REFUSED, "A replay models replicas only.", math.inf)
        if operation.version != self.service.version:
            return Receipt(Reply.REFUSED, "The service changed before the write arrived.")
        self._applied.add(operation.id)
        self.desired[-1] = action.replicas
        self._show(replicas=action.replicas, ready=min(self.service.ready, action.replicas))
        self._next_version()
        return Receipt(Reply.ACCEPTED)

    def verify(self, operation: Operation) -> Finding:
        if operation.id in self._applied:
            return Finding(Proof.APPLIED, f"Read back {self.service.replicas} replicas.")
        return Finding(Proof.UNDECIDED if operation.version == self.service.version else Proof.NEVER)

    def fence(self, operation: Operation) -> Receipt:
        self._next_version()
        return Receipt(Reply.ACCEPTED)

    def _ready_now(self) -> int:
        return int(ready_at(self.desired, self.tick, self.stage.delay, self.stage.initial))

    def _measurement(self, tick: int) -> Usage | None:
        if tick < 0 or math.isnan(rate := self._rates[tick]):
            return None
        at, capacity = self.stage.start + TICK * (tick + 1), self._ready[tick] * self.stage.pod_rps
        if self.stage.saturating:
            return Usage(at=at, demand=min(rate, capacity), saturated=rate >= capacity)
        return Usage(at=at, demand=rate, served_share=capacity / rate if rate > capacity else 1.0)

    def _next_version(self) -> None:
        self._show(version=str(int(self.service.version) + 1))

    def _show(self, **changes: Any) -> None:
        self.service = replace(self.service, **changes)
