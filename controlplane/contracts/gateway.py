"""The messages of the gateway protocol, which `docs/gateway.md` describes, and what a server stands on."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from hashlib import sha256
from typing import Annotated, Any, Protocol
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from controlplane.contracts.actions import Admit, MarkRunnable, Place, Queue, Reject, SetEnvelope
from controlplane.contracts.entities import (
    Dag,
    Entity,
    Envelope,
    Kind,
    Node,
    Request,
    Task,
    Tenant,
    WaitingPod,
)
from controlplane.contracts.errors import InputError

PREFIX = "/v1"
LASTING_REFUSAL = 30.0
GatewayAction = SetEnvelope | Admit | Queue | Reject | MarkRunnable | Place
ENTITIES: dict[Kind, type[Entity]] = {
    entity.kind: entity for entity in (Tenant, Node, Envelope, Request, Dag, WaitingPod)
}
Tag = Annotated[str, Meta(pattern=r"^[\w.-]{1,100}\Z")]


class Resource(Struct, frozen=True, kw_only=True, omit_defaults=True):
    kind: Kind
    name: str
    revision: Tag  # once left, it never comes back
    digest: Tag  # of `entity`
    entity: dict[str, Any]
    operation: str | None = None  # the key of the last write that was applied
    rejected: bool = False  # a request that is over
    node: str | None = None  # of a pod that no longer waits

    @classmethod
    def of(cls, entity: Entity, revision: str, **fields: Any) -> "Resource":
        text = msgspec.json.encode(entity, order="sorted")
        return cls(
            kind=entity.kind,
            name=entity.name,
            revision=revision,
            digest=sha256(text).hexdigest()[:32],
            entity=msgspec.json.decode(text),
            **fields,
        )

    @property
    def key(self) -> str:
        return self.kind.key(self.name)

    @property
    def version(self) -> str:
        """Both preconditions, as the journal keeps them."""
        return f"{self.revision}:{self.digest}"

    def read(self) -> Entity:
        if self.kind not in ENTITIES:
            raise msgspec.ValidationError(f"A gateway has no resources of kind {self.kind}")
        return msgspec.convert(
            self.entity | {"name": self.name, "version": self.version}, ENTITIES[self.kind]
        )


class Listing(Struct, frozen=True, kw_only=True):
    cursor: str
    complete: bool  # everything, and not only what has changed since the caller's cursor
    resources: list[Resource]
    removed: list[str] = []
    namespaced: bool = False  # its tenants are a cluster's namespaces


class Write(Struct, frozen=True, forbid_unknown_fields=True):
    change: GatewayAction
    revision: Tag
    digest: Tag


class State(StrEnum):
    APPLIED = "applied"
    REFUSED = "refused"  # not applied, and it never will be
    OPEN = "open"  # the server does not know yet


class Result(Struct, frozen=True, omit_defaults=True):
    state: State
    detail: str = ""
    retry_after: float = 0.0  # after a refusal that newer state would not cure


class UnavailableError(Exception):
    """The gateway, or what stands behind it, cannot answer now."""


class Backing(Protocol):
    """Where a gateway's resources really are."""

    def exclusive(self) -> AbstractContextManager[object]:
        """Held from checking a write's preconditions until its result is recorded."""

    def changes(self, cursor: str) -> Listing: ...

    def read(self, kind: Kind, name: str) -> Resource | None:
        """Afresh."""

    def plan(self, key: str, change: GatewayAction, resource: Resource) -> dict[str, Any]:
        """All that it takes to make the change, and to learn its outcome after a crash."""

    def carry_out(self, key: str, plan: dict[str, Any]) -> Result: ...

    def settle(self, key: str, plan: dict[str, Any], fence: bool) -> Result:
        """What became of an open write. With `fence`, first make sure that it can no longer land."""


def check_url(url: str) -> None:
    """A run's options are stored, so a secret in the address is refused, and never echoed."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise InputError("the gateway's address must look like http://127.0.0.1:18766")
    if "@" in url or parts.query or parts.fragment:
        raise InputError(
            "the gateway's address takes no credentials or query; put its token in GATEWAY_TOKEN"
        )


def broken_dependency(tasks: Iterable[Task]) -> str | None:
    """Why these tasks are not a DAG."""
    after: dict[str, tuple[str, ...]] = {}
    for task in tasks:
        if task.name in after:
            return f"two tasks are called {task.name}"
        after[task.name] = task.after
    for name, needed in after.items():
        if missing := [other for other in needed if other not in after]:
            return f"task {name} comes after {missing[0]}, which does not exist"
    try:
        TopologicalSorter(after).prepare()
    except CycleError as error:
        return f"tasks wait for each other: {', '.join(error.args[1][1:])}"
    return None
