"""Resources in the database. An application offers them, reads the decisions, and removes what has ended."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import F
from msgspec.structs import replace

from controlplane.contracts.actions import Admit, MarkRunnable, Place, Queue, Reject, SetEnvelope
from controlplane.contracts.dags import with_task
from controlplane.contracts.entities import Dag, Entity, Kind, Request, RequestState, TaskState, WaitingPod
from controlplane.contracts.errors import InputError
from controlplane.contracts.gateway import LASTING_REFUSAL, GatewayAction, Listing, Resource, Result, State
from controlplane.gateway.models import Revision, StoredResource

WORK = (Kind.REQUEST, Kind.DAG, Kind.POD)


class Store:
    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with transaction.atomic():
            Revision.objects.select_for_update().get_or_create(pk=1)
            yield

    def changes(self, cursor: str) -> Listing:
        latest = _latest()  # first, so that a change made meanwhile is listed twice and not never
        since = int(cursor) if cursor.isdecimal() and int(cursor) <= latest else None
        rows = StoredResource.objects.order_by("revision")
        wanted = rows.filter(body__isnull=False) if since is None else rows.filter(revision__gt=since)
        bodies = dict(wanted.values_list("key", "body"))
        return Listing(
            cursor=str(latest),
            complete=since is None,
            resources=msgspec.convert([body for body in bodies.values() if body], list[Resource]),
            removed=[key for key, body in bodies.items() if not body],
        )

    def read(self, kind: Kind, name: str) -> Resource | None:
        body = StoredResource.objects.filter(key=kind.key(name)).values_list("body", flat=True).first()
        return msgspec.convert(body, Resource) if body else None

    def offer(self, entity: Entity) -> Resource:
        """Work is only ever created, so an application's retry cannot undo a decision."""
        with self.exclusive():
            if entity.kind in WORK and (known := self.read(entity.kind, entity.name)):
                return known
            if entity.kind in WORK and not self.read(Kind.TENANT, entity.tenant):
                raise InputError(f"There is no tenant called {entity.tenant!r}.")
            return _save(entity)

    def remove(self, kind: Kind, name: str, failed: bool) -> None:
        with self.exclusive():
            if (resource := self.read(kind, name)) is None:
                return
            _store(resource.key, None, _next_revision())
            if isinstance(request := resource.read(), Request):
                ran = request.state is RequestState.ADMITTED and not failed
                self._end_task(request, TaskState.DONE if ran else TaskState.FAILED)
                if request.needs_placement:
                    self.remove(Kind.POD, name, failed)

    def plan(self, key: str, change: GatewayAction, resource: Resource) -> dict[str, Any]:
        return {"change": msgspec.to_builtins(change)}

    def carry_out(self, key: str, plan: dict[str, Any]) -> Result:
        change: GatewayAction = msgspec.convert(plan["change"], GatewayAction)
        resource = self.read(change.writes, change.name)
        assert resource is not None  # it was checked in this transaction
        entity = resource.read()
        match change, entity:
            case SetEnvelope(cpu=cpu), _:
                _save(replace(entity, cpu=cpu), operation=key)
            case Queue(), _:
                _save(replace(entity, state=RequestState.QUEUED), operation=key)
            case Admit(), Request() as request:
                _save(replace(request, state=RequestState.ADMITTED), operation=key)
                if request.needs_placement:
                    _save(_pod_of(request))
            case Reject(), Request() as request:
                _save(request, operation=key, rejected=True)
                self._end_task(request, TaskState.FAILED)
            case MarkRunnable(task=task), Dag() as dag:
                if self.read(Kind.REQUEST, f"{dag.name}:{task}"):
                    return Result(State.REFUSED, f"The name {dag.name}:{task} is taken.", LASTING_REFUSAL)
                _save(with_task(dag, task, TaskState.RUNNABLE), operation=key)
                _save(_request_for(dag, task))
            case Place(node=node), _:
                _save(entity, operation=key, node=node)
        return Result(State.APPLIED, f"{change}: done.")

    def settle(self, key: str, plan: dict[str, Any], fence: bool) -> Result:
        """Our own writes commit with their result, so an open one was left by a gateway over a cluster."""
        return Result(
            State.OPEN, "This write went to a cluster. Start the gateway on that cluster to settle it."
        )

    def _end_task(self, request: Request, state: TaskState) -> None:
        resource = self.read(Kind.DAG, request.dag) if request.dag else None
        if resource and isinstance(dag := resource.read(), Dag):
            name = request.name.removeprefix(f"{dag.name}:")
            if any(task.name == name and task.state is TaskState.RUNNABLE for task in dag.tasks):
                _save(with_task(dag, name, state), operation=resource.operation)


def _request_for(dag: Dag, name: str) -> Request:
    """A runnable task is only an offer: it still needs admission."""
    task = next(task for task in dag.tasks if task.name == name)
    return Request(
        name=f"{dag.name}:{name}",
        tenant=dag.tenant,
        mode=dag.mode,
        cpu=task.cpu,
        offered_at=time.time(),
        duration=task.duration,
        deadline=dag.deadline,
        dag=dag.name,
    )


def _pod_of(request: Request) -> WaitingPod:
    return WaitingPod(
        name=request.name,
        tenant=request.tenant,
        mode=request.mode,
        request=request.name,
        cpu=request.cpu,
        memory=request.memory,
        since=time.time(),
    )


def _latest() -> int:
    return Revision.objects.values_list("latest", flat=True).first() or 0


def _next_revision() -> int:
    Revision.objects.update(latest=F("latest") + 1)
    return _latest()


def _save(entity: Entity, **fields: Any) -> Resource:
    revision = _next_revision()
    resource = Resource.of(replace(entity, version=""), str(revision), **fields)
    _store(resource.key, msgspec.to_builtins(resource), revision)
    return resource


def _store(key: str, body: Any, revision: int) -> None:
    StoredResource(key=key, body=body, revision=revision).save()
