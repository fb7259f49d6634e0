"""Role C: admits, queues or rejects one offered request.

The tenant that holds the least for its weight goes next, and within a tenant the request that must start
soonest. Smaller requests may pass one that does not fit, but only so often: then room is kept for it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from controlplane.contracts.actions import Admit, Queue, Reject
from controlplane.contracts.capacity import SLACK
from controlplane.contracts.durations import MINUTE, format_duration
from controlplane.contracts.entities import Kind, Mode, Request, RequestState
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Hold, Opinion
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.policy.roles.queues import Pool, Queues, TenantQueue, pool_of
from controlplane.policy.roles.room import (
    displaced,
    homes,
    hopeless,
    obstacle,
    over_own_ceiling,
    worth_waiting_for,
)
from controlplane.policy.situation import Situation

PATIENCE = 30 * MINUTE  # a request without a deadline counts as due after this
OVERDUE_AFTER, PASSED_OVER = 5 * MINUTE, 8  # at the front of its queue, while that many others were admitted
LOOKAHEAD = 16  # requests of one tenant that may pass its first
REQUEST = Kind.REQUEST.key("")  # the subjects that begin so are requests; the others are pools


class Admission:
    role = Role.ADMISSION
    keeps_headroom = True

    def __init__(self) -> None:
        self._queues = Queues(self.due)

    def due(self, request: Request) -> float:
        """Its place in its tenant's queue. Age bounds it, so later urgent work cannot pass it for ever."""
        patient = request.offered_at + PATIENCE
        return (
            patient if request.deadline is None else min(patient, request.deadline - (request.duration or 0))
        )

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        if not self._queues.pools and Kind.REQUEST not in changed:
            return ()
        subjects: dict[str, None] = {}
        for name in changed.get(Kind.REQUEST, ()):
            subjects.update(dict.fromkeys([REQUEST + name, *self._queues.update(snapshot, name)]))
        pools = [*map(Kind.ENVELOPE.key, changed.get(Kind.ENVELOPE, ()))]
        pools += [pool_of(snapshot, name) for name in changed.get(Kind.TENANT, ())]
        return subjects | dict.fromkeys(pool for pool in pools if pool in self._queues.pools)

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        if subject.startswith(REQUEST):
            request = situation.snapshot.requests.get(subject.removeprefix(REQUEST))
            waits = request and request.state is not RequestState.ADMITTED
            return self._judge(situation, request) if request and waits else ()
        pool = self._queues.pools[subject]
        if not pool.queues:
            return ()
        request, reason = self.choose(situation, pool)
        if request:
            # With its node as evidence, the proposal goes stale when another pod takes that room first.
            nodes = islice(homes(situation.snapshot, request), request.needs_placement)
            return [situation.propose(self.role, Admit(request.name), request, reason, evidence=nodes)]
        request = next(self.open(situation, pool.offered, "queue"), None)
        if request is None:
            return [Hold(reason=reason)]
        reason = obstacle(situation.snapshot, request, self.keeps_headroom) or reason
        return [situation.propose(self.role, Queue(request.name), request, reason, score=0.1)]

    def open(self, situation: Situation, names: Iterable[str], verb: str = "admit") -> Iterator[Request]:
        """The requests that can be decided now. One that cannot must not hold up the others."""
        snapshot, guards = situation.snapshot, situation.guards
        for name in names:
            request = snapshot.requests.get(name)
            if request is None or request.tenant not in snapshot.tenants or verb in request.vetoes:
                continue
            backing_off = snapshot.at < guards.retry_at.get((request.key, verb), (snapshot.at, ""))[0]
            if not (backing_off or request.key in guards.blocked or hopeless(snapshot, request)):
                yield request

    def choose(self, situation: Situation, pool: Pool) -> tuple[Request | None, str]:
        """The request to admit and why, or why there is none."""
        snapshot, now = situation.snapshot, situation.snapshot.at
        if pod := displaced(snapshot, since=now - OVERDUE_AFTER):
            return None, f"Room is being kept for {pod.name}, which is admitted and has no node."
        fronts = [
            (queue, head) for queue in pool.queues.values() if (head := self._head(situation, pool, queue))
        ]
        held_back = set()
        for queue, head in sorted(
            fronts, key=lambda front: (front[0].head_since, front[0].admitted_before_head)
        ):
            if now - queue.head_since < OVERDUE_AFTER:
                break
            passed = pool.admitted - queue.admitted_before_head
            if passed < PASSED_OVER and now - queue.head_since < PATIENCE:
                continue
            waited = f"has been first in its queue for {format_duration(now - queue.head_since)}"
            if not obstacle(snapshot, head):
                return head, f"It {waited}, so it goes next."
            if not worth_waiting_for(snapshot, head):
                queue.parked.add(head.name)
            elif over_own_ceiling(snapshot, head):
                held_back.add(head.tenant)
            else:
                return None, f"Room is being kept for {head.name}, which {waited}."
        return self._fairest(situation, [front for front in fronts if front[1].tenant not in held_back])

    def _head(self, situation: Situation, pool: Pool, queue: TenantQueue) -> Request | None:
        if queue.parked:
            former = situation.snapshot.requests.get(queue.head)
            if former is None or former.state is RequestState.ADMITTED:
                queue.parked.clear()
        head = next((one for one in self.in_line(situation, queue) if one.name not in queue.parked), None)
        if head is None:
            queue.parked.clear()
            head = next(self.in_line(situation, queue), None)
        if head and head.name != queue.head:
            queue.head, queue.head_since = head.name, situation.snapshot.at
            queue.admitted_before_head = pool.admitted
        return head

    def _fairest(
        self, situation: Situation, fronts: list[tuple[TenantQueue, Request]]
    ) -> tuple[Request | None, str]:
        snapshot = situation.snapshot
        fronts.sort(key=lambda front: (_share(snapshot, front[1]), self.due(front[1]), front[1].name))
        for queue, head in fronts:
            for request in chain(islice(self.in_line(situation, queue), LOOKAHEAD), [head]):
                if not obstacle(snapshot, request, headroom=True):
                    tenant = snapshot.tenants[request.tenant]
                    return request, (
                        f"Of the tenants whose work fits, {tenant.name} holds the least for its weight "
                        f"(cores: {tenant.allocated_cpu:g}, weight: {tenant.weight:g})."
                    )
        first = obstacle(snapshot, fronts[0][1], headroom=True) if fronts else None
        return None, f"{fronts[0][1].name} is next. {first}" if first else "No waiting request can start now."

    def in_line(self, situation: Situation, queue: TenantQueue) -> Iterator[Request]:
        return self.open(situation, (name for _, name in queue.tickets))

    def _judge(self, situation: Situation, request: Request) -> Sequence[Opinion]:
        if request.mode in (Mode.PAUSED, Mode.PROTECTED):
            return [Hold(reason=f"{request.name} is {request.mode}.")]
        if reason := hopeless(situation.snapshot, request):
            return [situation.propose(self.role, Reject(request.name), request, reason, score=0.2)]
        if request.mode is Mode.CONTROL or request.tenant not in situation.snapshot.tenants:
            return ()  # its pool decides
        if reason := obstacle(situation.snapshot, request):
            return [Hold(reason=reason)]
        return [
            situation.propose(self.role, Admit(request.name), request, "It fits within its tenant's limits.")
        ]


def _share(snapshot: Snapshot, request: Request) -> tuple[bool, float]:
    """A tenant within its reservation comes before all that are beyond theirs."""
    tenant = snapshot.tenants[request.tenant]
    beyond = tenant.allocated_cpu + request.cpu > tenant.reserved_cpu + SLACK
    return beyond, tenant.allocated_cpu / max(tenant.weight, SLACK)
