"""Role C's waiting requests: a queue for each tenant, and a pool of queues for each envelope."""

import math
from bisect import bisect_left, insort
from collections.abc import Callable
from dataclasses import dataclass, field

from controlplane.contracts.entities import Mode, Request, RequestState
from controlplane.contracts.snapshot import Snapshot

Ticket = tuple[float, str]  # a request's place in its queue, and its name


@dataclass(slots=True)
class TenantQueue:
    tickets: list[Ticket] = field(default_factory=list)
    head: str = ""
    head_since: float = math.inf
    admitted_before_head: int = 0  # the pool's count when this head came to the front
    parked: set[str] = field(default_factory=set)  # no wait would help them now, so the next one is the head


@dataclass(slots=True)
class Pool:
    queues: dict[str, TenantQueue] = field(default_factory=dict)
    offered: dict[str, None] = field(default_factory=dict)  # not yet told to queue
    admitted: int = 0


class Queues:
    """Holds only requests under our control. The others get advice, and must not stand in anyone's way."""

    def __init__(self, order: Callable[[Request], float]) -> None:
        self.pools: dict[str, Pool] = {}
        self._order = order
        self._entries: dict[str, tuple[str, str, Ticket]] = {}  # request -> pool, tenant, ticket

    def update(self, snapshot: Snapshot, name: str) -> list[str]:
        """Take in the present state of one request. Returns the pools that it bears on."""
        request, touched = snapshot.requests.get(name), []
        if entry := self._entries.pop(name, None):
            pool, tickets = self.pools[entry[0]], self.pools[entry[0]].queues[entry[1]].tickets
            del tickets[bisect_left(tickets, entry[2])]
            pool.offered.pop(name, None)
            pool.admitted += request is not None and request.state is RequestState.ADMITTED
            touched.append(entry[:2])
        if request and request.state is not RequestState.ADMITTED and request.mode is Mode.CONTROL:
            where, ticket = pool_of(snapshot, request.tenant), (self._order(request), name)
            pool = self.pools.setdefault(where, Pool())
            insort(pool.queues.setdefault(request.tenant, TenantQueue()).tickets, ticket)
            if request.state is RequestState.OFFERED:
                pool.offered[name] = None
            self._entries[name] = where, request.tenant, ticket
            touched.append((where, request.tenant))
        for where, tenant in touched:
            if not self.pools[where].queues[tenant].tickets:
                del self.pools[where].queues[tenant]
        return [where for where, _ in touched]


def pool_of(snapshot: Snapshot, tenant: str) -> str:
    """The key of the tenant's envelope, or its own where it shares none."""
    known = snapshot.tenants.get(tenant)
    return f"envelope/{known.envelope}" if known and known.envelope else f"tenant/{tenant}"
