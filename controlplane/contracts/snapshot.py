"""One observation of everything in scope, with a revision and a digest.

A cycle's cost must not grow with the cluster. So the digest is a sum over entities, which one change
updates alone, and each snapshot says which entities differ from the one before.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import msgspec

from controlplane.contracts.entities import (
    Dag,
    Entity,
    Envelope,
    Kind,
    Node,
    Request,
    Service,
    Tenant,
    WaitingPod,
)

Changes = Mapping[Kind, Collection[str]]
_encode = msgspec.msgpack.Encoder(order="deterministic").encode


@dataclass(slots=True)
class Snapshot:
    """Read-only. Later changes never show through an earlier snapshot."""

    at: float
    revision: int
    digest: str
    tables: Mapping[Kind, Mapping[str, Any]]
    changed: Changes  # since the observation before, removals included
    blind: str | None = None  # why this state cannot be trusted, such as a silent watch

    @property
    def services(self) -> Mapping[str, Service]:
        return self.tables[Kind.SERVICE]

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self.tables[Kind.NODE]

    @property
    def tenants(self) -> Mapping[str, Tenant]:
        return self.tables[Kind.TENANT]

    @property
    def envelopes(self) -> Mapping[str, Envelope]:
        return self.tables[Kind.ENVELOPE]

    @property
    def requests(self) -> Mapping[str, Request]:
        return self.tables[Kind.REQUEST]

    @property
    def dags(self) -> Mapping[str, Dag]:
        return self.tables[Kind.DAG]

    @property
    def waiting_pods(self) -> Mapping[str, WaitingPod]:
        return self.tables[Kind.POD]

    def find(self, key: str) -> Entity | None:
        kind, _, name = key.partition("/")
        table = self.tables.get(kind)  # type: ignore[call-overload]  # a Kind equals its own text
        return table.get(name) if table else None


class World:
    """What a backend knows now. It puts and removes entities here, and takes snapshots."""

    def __init__(self) -> None:
        self._tables: dict[Kind, dict[str, Entity]] = {kind: {} for kind in Kind}
        self._hashes: dict[Kind, dict[str, int]] = {kind: {} for kind in Kind}
        self._changed: dict[Kind, dict[str, None]] = {}  # dicts keep their order; sets would not
        self._sum = 0
        self._revision = 0

    def put(self, entity: Entity) -> None:
        kind, name = entity.kind, entity.name
        if self._tables[kind].get(name) == entity:
            return
        self._change(kind, name)[name] = entity
        hashed = int.from_bytes(blake2b(_encode((kind, entity)), digest_size=16).digest())
        self._hashes[kind][name] = hashed
        self._sum ^= hashed

    def remove(self, kind: Kind, name: str) -> None:
        if name in self._tables[kind]:
            del self._change(kind, name)[name]

    def snapshot(self, at: float, blind: str | None = None) -> Snapshot:
        changed, self._changed = self._changed, {}
        self._revision += bool(changed)
        return Snapshot(at, self._revision, f"{self._sum:032x}", self._tables.copy(), changed, blind)

    def _change(self, kind: Kind, name: str) -> dict[str, Entity]:
        if kind not in self._changed:  # the last snapshot still holds this table
            self._changed[kind] = {}
            self._tables[kind] = self._tables[kind].copy()
        self._changed[kind][name] = None
        self._sum ^= self._hashes[kind].pop(name, 0)
        return self._tables[kind]
