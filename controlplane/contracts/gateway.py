"""The messages of the gateway protocol, which `docs/gateway.md` describes, and what a server stands on."""

from contextlib import AbstractContextManager
from enum import StrEnum
from hashlib import sha256
from typing import Annotated, Any, Protocol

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
    Tenant,
    WaitingPod,
)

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
    def of(cls, entity: Entity, revision: str, **fields: Any) -> Resource:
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
