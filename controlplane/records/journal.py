"""The durable journal: one writer a scope, and an intent that is committed before its call."""

import time
from typing import Any

import msgspec
from django.db import IntegrityError, transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from controlplane.contracts.backend import Operation
from controlplane.contracts.errors import InputError
from controlplane.contracts.guards import RESTART_WINDOW
from controlplane.contracts.journal import UNRESOLVED, Entry, JournalClosedError, Step, WriteState
from controlplane.models import JournalEntry, Pause, Run, WriterLease
from controlplane.records.pauses import open_pauses
from controlplane.records.runs import change, new_holder
from controlplane.records.times import from_now, moment

WRITER_LEASE = 15.0
STEP_FIELDS = ["state", "steps", "step_count", "fenced", "updated_at"]


def entry_row(entry: Entry, **fields: Any) -> JournalEntry:
    proposal = entry.operation.proposal
    return JournalEntry(
        operation_id=entry.operation.id,
        resource=entry.resource,
        service=proposal.service or "",
        summary=str(proposal.action),
        operation=msgspec.to_builtins(entry.operation),
        created_at=moment(entry.steps[0].at),
        **_step_values(entry),
        **fields,
    )


def read_entry(row: JournalEntry) -> Entry:
    return Entry(
        msgspec.convert(row.operation, Operation), msgspec.convert(row.steps, list[Step]), row.fenced
    )


def unresolved_entries() -> QuerySet[JournalEntry]:
    """Those that block a real resource."""
    return JournalEntry.objects.filter(live=True, state__in=UNRESOLVED)


def resolve(row: JournalEntry, by: str, note: str) -> None:
    """A person has looked at the resource, and takes responsibility for unblocking it."""
    if not by.strip() or not note.strip():
        raise InputError("resolving a write needs your name and a note of what you found")
    entry = read_entry(row)
    if entry.state not in UNRESOLVED:
        raise InputError(f"write {row.operation_id} is already {entry.state}")
    entry.steps.append(Step(time.time(), WriteState.RESOLVED, f"{by}: {note}"))
    if not _append(JournalEntry.objects.filter(pk=row.pk), entry, resolved_by=by[:150]):
        raise InputError(f"write {row.operation_id} has just changed; look at it again")
    change(Run.objects.filter(journal=row))


class DurableStore:
    """The journal of one live scope: `CLUSTER/NAMESPACE`, or `CLUSTER/*` for every namespace.

    Asking for `hindrance` takes or renews the writer's lease. `alias` is another name of the same scope.
    """

    def __init__(
        self, scope: str, run: Run | None = None, lease: float = WRITER_LEASE, alias: str = ""
    ) -> None:
        self.scope = scope
        self.holder = new_holder()
        self.fence = 0
        self._run = run
        self._lease = lease
        self._entries = _entries_of(scope, alias or scope)
        self._leases = WriterLease.objects.filter(scope=scope)
        self._renew_at = 0.0

    def hindrance(self) -> str | None:
        if not self._hold_lease():
            return "Another controller is the writer for this scope, so this one stands by."
        pause: Pause | None = open_pauses().first()
        return str(pause) if pause else None

    def release(self) -> None:
        self._leases.filter(holder=self.holder).update(holder="", expires_at=from_now(-1))
        self._renew_at = 0.0

    def unresolved(self) -> list[Entry]:
        return [read_entry(row) for row in self._entries.filter(state__in=UNRESOLVED).order_by("id")]

    def recent(self) -> list[Entry]:
        rows = self._entries.filter(created_at__gte=from_now(-RESTART_WINDOW)).order_by("id")
        return [read_entry(row) for row in rows]

    def save(self, entry: Entry) -> None:
        if len(entry.steps) == 1:
            self._begin(entry)
        elif not _append(self._entries.filter(operation_id=entry.operation.id), entry):
            raise JournalClosedError(f"Someone else has taken over write {entry.operation.id}.")

    def _begin(self, entry: Entry) -> None:
        ours = self._leases.filter(holder=self.holder, fence=self.fence, expires_at__gt=Now())
        try:
            with transaction.atomic():  # the lease row stays locked until the intent is committed
                if not ours.update(expires_at=from_now(self._lease)):
                    self._renew_at = 0.0
                    raise JournalClosedError("This controller is no longer the writer for its scope.")
                entry_row(entry, scope=self.scope, live=True, run=self._run, fence=self.fence).save()
        except IntegrityError as error:
            raise JournalClosedError(f"{entry.resource} already has an unresolved write.") from error

    def _hold_lease(self) -> bool:
        # Skipping a renewal is safe, because each intent checks the lease itself.
        asked_at = time.monotonic()
        if asked_at < self._renew_at:
            return True
        until = from_now(self._lease)
        if not self._leases.filter(holder=self.holder, fence=self.fence).update(expires_at=until):
            WriterLease.objects.get_or_create(scope=self.scope, defaults={"expires_at": moment(0)})
            free = self._leases.filter(Q(expires_at__lt=Now()) | Q(holder=self.holder))
            if not free.update(holder=self.holder, fence=F("fence") + 1, expires_at=until):
                return False
            self.fence = self._leases.get().fence
        self._renew_at = asked_at + self._lease / 5
        return True


def _entries_of(scope: str, alias: str) -> QuerySet[JournalEntry]:
    """Its own, and those that an overlapping scope has left with no writer to settle them."""
    tended = WriterLease.objects.filter(expires_at__gt=Now()).values("scope")
    left = (_overlapping(scope) | _overlapping(alias)) & ~Q(scope__in=tended)
    return JournalEntry.objects.filter(Q(scope=scope) | left, live=True)


def _overlapping(scope: str) -> Q:
    cluster, _, namespace = scope.rpartition("/")
    if namespace == "*":
        return Q(scope__startswith=f"{cluster}/")
    return Q(scope=scope) | Q(scope=f"{cluster}/*", operation__proposal__tenant=namespace)


def _step_values(entry: Entry) -> dict[str, Any]:
    steps = entry.steps
    values = (entry.state.value, msgspec.to_builtins(steps), len(steps), entry.fenced, moment(steps[-1].at))
    return dict(zip(STEP_FIELDS, values, strict=True))


def _append(row: QuerySet[JournalEntry], entry: Entry, **fields: Any) -> bool:
    """Fails if anyone else has added a step meanwhile."""
    return bool(row.filter(step_count=len(entry.steps) - 1).update(**_step_values(entry), **fields))
