"""One snapshot from a gateway's resources and, if there is one, a cluster's snapshot.

Neither side knows the other's load, so the sums on tenants, envelopes and nodes are made here. Only what a
change bears on is made again. Services pass through untouched.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, get_args

from msgspec.structs import replace

from controlplane.adapters.gateway.mirror import Change
from controlplane.contracts.actions import Admit, Place, SetEnvelope
from controlplane.contracts.backend import Operation
from controlplane.contracts.entities import (
    Entity,
    Envelope,
    Kind,
    Mode,
    Node,
    Request,
    RequestState,
    Resident,
    Tenant,
    WaitingPod,
)
from controlplane.contracts.gateway import ENTITIES, GatewayAction
from controlplane.contracts.snapshot import Snapshot, World

_VERBS = [action.__struct_config__.tag for action in get_args(GatewayAction)]


class _Groups:
    """Values that each belong to one group, such as the cores of each service of a tenant."""

    def __init__(self) -> None:
        self._group_of: dict[str, str] = {}
        self._members: dict[str, dict[str, Any]] = defaultdict(dict)

    def __getitem__(self, group: str) -> Iterable[Any]:
        return self._members.get(group, {}).values()

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def set(self, name: str, group: str | None, value: Any = None) -> list[str]:
        """Returns the groups that have changed."""
        before = self._group_of.get(name)
        if before == group and (group is None or self._members[group][name] == value):
            return []
        if before is not None:
            del self._group_of[name], self._members[before][name]
            if not self._members[before]:
                del self._members[before]
        if group is not None:
            self._group_of[name], self._members[group][name] = group, value
        return [one for one in (before, group) if one is not None]


class Merger:
    def __init__(self) -> None:
        self._world = World()
        self._cluster = World().snapshot(0.0)
        self._served: dict[Kind, dict[str, Change]] = {kind: {} for kind in ENTITIES}
        self._unsure: dict[str, Operation] = {}  # by target: writes that may have landed
        self._dirty: dict[Kind, dict[str, None]] = defaultdict(dict)
        self._services, self._admitted = _Groups(), _Groups()  # cores, by tenant
        self._tenants, self._placed = _Groups(), _Groups()  # by envelope, and by node
        self.controlled = _Groups()  # what has opted in, by tenant
        self._hindrances: Mapping[str, str] = {}
        self._measured_at: float | None = None
        self._views: dict[Kind, Callable[[str, Any], Entity | None]] = {  # each marks only later ones dirty
            Kind.REQUEST: self._request,
            Kind.DAG: lambda name, dag: dag,
            Kind.POD: self._pod,
            Kind.NODE: self._node,
            Kind.TENANT: self._tenant,
            Kind.ENVELOPE: self._envelope,
        }

    def take(self, changes: Iterable[Change]) -> None:
        for change in changes:
            word, _, name = change.key.partition("/")
            kind, entity = Kind(word), change.entity
            if entity is None:
                self._served[kind].pop(name, None)
            else:
                self._served[kind][name] = change
            writable = entity and entity.mode is Mode.CONTROL and kind not in (Kind.TENANT, Kind.NODE)
            self.controlled.set(change.key, entity.tenant if entity and writable else None, (kind, name))
            self._touch(kind, [name])

    def hinder(self, hindrances: Mapping[str, str]) -> None:
        """Why nothing of a tenant may go through the gateway now. Its services are scaled all the same."""
        for tenant, _ in hindrances.items() ^ self._hindrances.items():
            for kind, name in self.controlled[tenant]:
                self._touch(kind, [name])
        self._hindrances = hindrances

    def measure(self, at: float | None) -> None:
        if at != self._measured_at:
            self._measured_at = at
            self._touch(Kind.ENVELOPE, self._served[Kind.ENVELOPE])

    def reserve(self, operation: Operation, unsure: bool) -> None:
        """A write that may have landed holds its capacity until it is disproved, or its target moves on."""
        action = operation.proposal.action
        if unsure and isinstance(action, Admit | Place | SetEnvelope):
            self._unsure[action.target] = operation
        else:
            self._unsure.pop(action.target, None)
        self._touch(action.writes, [action.name])

    def snapshot(self, cluster: Snapshot) -> Snapshot:
        self._cluster = cluster
        for name in cluster.changed.get(Kind.SERVICE, ()):
            service = cluster.services.get(name)
            share = (service.tenant, service.replicas * service.cpu) if service else (None, 0.0)
            self._touch(Kind.TENANT, self._services.set(name, *share))
        for kind, view in self._views.items():
            self._touch(kind, cluster.changed.get(kind, ()))
            for name in self._dirty.pop(kind):
                served = self._served[kind].get(name)
                entity = view(name, served and served.entity)
                if entity is None:
                    self._world.remove(kind, name)
                else:
                    self._world.put(self._vetoed(entity))
        own = self._world.snapshot(cluster.at)
        services = {Kind.SERVICE: names} if (names := cluster.changed.get(Kind.SERVICE)) else {}
        return Snapshot(
            at=cluster.at,
            revision=own.revision + cluster.revision,
            digest=f"{int(own.digest, 16) ^ int(cluster.digest, 16):032x}",
            tables={**own.tables, Kind.SERVICE: cluster.services},
            changed={**own.changed, **services},
            blind=cluster.blind,
        )

    def _touch(self, kind: Kind, names: Iterable[str]) -> None:
        self._dirty[kind].update(dict.fromkeys(names))

    def _vetoed(self, entity: Entity) -> Entity:
        hindrance = self._hindrances.get(entity.tenant)
        if not hindrance or entity.mode is not Mode.CONTROL or entity.kind in (Kind.TENANT, Kind.NODE):
            return entity
        return replace(entity, vetoes=dict.fromkeys(_VERBS, hindrance))

    def _maybe_done(self, key: str, entity: Entity | None) -> object:
        operation = self._unsure.get(key)
        if operation and entity and entity.version == operation.version:
            return operation.proposal.action
        self._unsure.pop(key, None)
        return None

    def _request(self, name: str, request: Request | None) -> Request | None:
        maybe = self._maybe_done(Kind.REQUEST.key(name), request)
        holds = request and (request.state is RequestState.ADMITTED or isinstance(maybe, Admit))
        share = (request.tenant, request.cpu) if request and holds else (None, 0.0)
        self._touch(Kind.TENANT, self._admitted.set(name, *share))
        return request

    def _pod(self, name: str, pod: WaitingPod | None) -> WaitingPod | None:
        maybe = self._maybe_done(Kind.POD.key(name), pod)
        node = self._served[Kind.POD][name].node if pod else None
        self._touch(Kind.NODE, self._placed.set(name, maybe.node if isinstance(maybe, Place) else node, pod))
        return None if node else pod

    def _node(self, name: str, served: Node | None) -> Node | None:
        node = self._cluster.nodes.get(name) or served
        if node is None or not self._placed[name]:
            return node
        there = {f"{one.tenant}/{one.pod}" for one in node.residents} | {one.pod for one in node.residents}
        coming = [
            Resident(pod=pod.name, tenant=pod.tenant, service=pod.service, cpu=pod.cpu, memory=pod.memory)
            for pod in self._placed[name]
            if pod.name not in there
        ]
        return replace(
            node,
            allocated_cpu=node.allocated_cpu + math.fsum(pod.cpu for pod in coming),
            allocated_memory=node.allocated_memory + math.fsum(pod.memory for pod in coming),
            residents=(*node.residents, *coming),
        )

    def _tenant(self, name: str, served: Tenant | None) -> Tenant | None:
        tenant = self._cluster.tenants.get(name)
        if served is None:
            self._touch(Kind.ENVELOPE, self._tenants.set(name, None))
            return tenant
        lasting = max(served.allocated_cpu, math.fsum(self._services[name]))
        admitted = math.fsum(self._admitted[name])
        unused = max(0.0, served.reserved_cpu - lasting - admitted)
        self._touch(Kind.ENVELOPE, self._tenants.set(name, served.envelope, (lasting, admitted, unused)))
        merged = replace(served, tenant=name, allocated_cpu=lasting + admitted)
        if tenant and served.budget is None:
            merged = replace(merged, budget=tenant.budget, cpu_price=tenant.cpu_price)
        if tenant and served.cpu_limit is None and not served.envelope:  # an envelope takes a quota's place
            merged = replace(merged, cpu_limit=tenant.cpu_limit)
        return merged

    def _envelope(self, name: str, envelope: Envelope | None) -> Envelope | None:
        maybe = self._maybe_done(Kind.ENVELOPE.key(name), envelope)
        if envelope is None:
            return None
        lasting, admitted, unused = map(math.fsum, zip((0, 0, 0), *self._tenants[name], strict=True))
        return replace(
            envelope,
            cpu=min(envelope.cpu, maybe.cpu) if isinstance(maybe, SetEnvelope) else envelope.cpu,
            allocated_cpu=max(envelope.allocated_cpu, lasting),
            admitted_cpu=max(envelope.admitted_cpu, admitted),
            reserved_cpu=envelope.reserved_cpu + unused,
            measured_at=self._measured_at and (envelope.measured_at or self._measured_at),
        )
