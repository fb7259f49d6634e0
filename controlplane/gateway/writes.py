"""A write happens at most once for its key, and only to the state that its sender saw.

Over the database, the check, the effect and the key's record are one transaction. A cluster cannot join
that transaction, so there the record is committed first, as open, and the object itself proves the outcome.
"""

import msgspec

from controlplane.contracts.actions import MarkRunnable, SetEnvelope
from controlplane.contracts.capacity import SLACK
from controlplane.contracts.entities import Dag, Entity, Envelope, Mode, Request
from controlplane.contracts.feasibility import already_decided, may_dispatch
from controlplane.contracts.gateway import (
    LASTING_REFUSAL,
    Backing,
    GatewayAction,
    Resource,
    Result,
    State,
    Write,
)
from controlplane.gateway.models import IdempotencyRecord


class KeyReusedError(Exception):
    """The key already belongs to a different write."""


class Writes:
    def __init__(self, backing: Backing) -> None:
        self._backing = backing

    def submit(self, key: str, write: Write) -> Result:
        backing, change, body = self._backing, write.change, msgspec.to_builtins(write)
        with backing.exclusive():
            if known := IdempotencyRecord.objects.filter(key=key).first():
                if known.write not in (None, body):
                    raise KeyReusedError(f"Key {key} belongs to a different write.")
                return self._settle(known)
            record = IdempotencyRecord(key=key, target=change.target, write=body, state=State.OPEN)
            checked = self._check(write)
            if isinstance(checked, Result):
                record.state, record.detail = checked.state, checked.detail
                record.save(force_insert=True)
                return checked
            record.plan = backing.plan(key, change, checked)
            record.save(force_insert=True)
            return _conclude(record, backing.carry_out(key, record.plan))

    def look_up(self, key: str) -> Result | None:
        with self._backing.exclusive():
            record = IdempotencyRecord.objects.filter(key=key).first()
            return self._settle(record) if record else None

    def fence(self, key: str) -> Result:
        """Spend the key, so that its write is refused if it is still on its way."""
        spent = {"state": State.REFUSED, "detail": "The key was fenced before its write arrived."}
        with self._backing.exclusive():
            record, _ = IdempotencyRecord.objects.get_or_create(key=key, defaults=spent)
            return self._settle(record, fence=True)

    def _check(self, write: Write) -> Resource | Result:
        """The resource to write to, or the refusal."""
        change, target = write.change, write.change.target
        earlier = IdempotencyRecord.objects.filter(target=target, state=State.OPEN).first()
        if earlier and self._settle(earlier, fence=True).state is State.OPEN:
            return Result(State.REFUSED, f"Write {earlier.key} to {target} is still open.", LASTING_REFUSAL)
        resource = self._backing.read(change.writes, change.name)
        if resource is None:
            return Result(State.REFUSED, f"{target} does not exist.")
        if (write.revision, write.digest) != (resource.revision, resource.digest):
            return Result(State.REFUSED, f"{target} has changed since it was read.")
        objection = _objection(change, resource)
        return Result(State.REFUSED, objection, LASTING_REFUSAL) if objection else resource

    def _settle(self, record: IdempotencyRecord, fence: bool = False) -> Result:
        if record.state != State.OPEN:
            return Result(State(record.state), record.detail)
        return _conclude(record, self._backing.settle(record.key, record.plan or {}, fence))


def _conclude(record: IdempotencyRecord, result: Result) -> Result:
    if result.state is not State.OPEN:
        still_open = IdempotencyRecord.objects.filter(key=record.key, state=State.OPEN)
        still_open.update(state=result.state, detail=result.detail, plan=None)
    return result


def _objection(change: GatewayAction, resource: Resource) -> str | None:
    if resource.rejected or resource.node:
        return f"{change.target} has had its decision."
    entity = resource.read()
    if entity.mode is not Mode.CONTROL:
        return f"{change.target} has not opted in to control."
    return entity.vetoes.get(change.verb) or _out_of_bounds(change, entity)


def _out_of_bounds(change: GatewayAction, entity: Entity) -> str | None:
    """The gateway holds the rights, so it keeps the owner's limits itself, whatever a controller asks."""
    refusal = None
    match change, entity:
        case SetEnvelope(cpu=cpu), Envelope() as envelope:
            least = min(envelope.cpu, max(0.0, envelope.min_cpu, envelope.committed_cpu))
            most = max(envelope.cpu, envelope.max_cpu)
            if not least - SLACK <= cpu <= most + SLACK:
                return f"Envelope {envelope.name} must stay between {least:g} and {most:g} cores."
        case MarkRunnable(task=name), Dag() as dag:
            refusal = may_dispatch(dag, name)
        case _, Request() as request:
            refusal = already_decided(change, request)
    return refusal.reason if refusal else None
