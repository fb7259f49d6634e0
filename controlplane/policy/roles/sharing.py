"""How role D divides a limit among services that together want more than it allows.

Every service's present load is served before anyone's headroom. Within each of the two, the next pod goes to
the tenant that holds the fewest cores for its weight, and there to the service furthest from its claim.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from controlplane.contracts.capacity import SLACK, fewest_replicas, tenant_ceiling
from controlplane.contracts.entities import Envelope, Mode, Service, Tenant
from controlplane.contracts.snapshot import Snapshot
from controlplane.policy.roles.signs import present_need

DIVISION_STANDS = 5.0  # seconds, unless a claim changes


class Claim(NamedTuple):
    tenant: str
    cpu: float  # of one pod
    needed: int  # pods
    wanted: int


class Share(NamedTuple):
    pods: int
    needed: int
    limit: str  # in words


class Sharing:
    """While all that is wanted fits, it keeps two sums and divides nothing."""

    def __init__(self) -> None:
        self._claims: dict[str, Claim] = {}
        # By the key of a tenant or an envelope: the cores that each of its services wants to add.
        self._lacking: dict[str, dict[str, float]] = defaultdict(dict)
        self._lacks_under: dict[str, list[str]] = {}
        self._divisions: dict[str, tuple[float, dict[str, int]]] = {}  # by the key of the widest limit

    def forget(self, name: str) -> None:
        self._note(name, None)

    def claim(self, snapshot: Snapshot, service: Service, wanted: int, pressing: bool) -> None:
        """With `pressing`, all that it wants answers present trouble, and none of it is headroom."""
        tenant = snapshot.tenants.get(service.tenant)
        limits = limits_of(snapshot, tenant) if tenant else []
        if not limits or not _ours_to_scale(service):
            self._note(service.name, None)
            return
        fewest, usage = fewest_replicas(service) or 1, service.measured(snapshot.at)
        needed = wanted = min(service.max_replicas, max(fewest, wanted))
        if usage and not (pressing or usage.saturated or usage.doubted):
            needed = min(wanted, max(fewest, math.ceil(present_need(service, snapshot.at) - SLACK)))
        self._note(service.name, Claim(service.tenant, service.cpu, needed, wanted))
        if wanted > service.replicas:
            self._lacks_under[service.name] = keys = [limit.key for limit in limits]
            for key in keys:
                self._lacking[key][service.name] = (wanted - service.replicas) * service.cpu

    def share(self, snapshot: Snapshot, service: Service) -> Share | None:
        """What a service may hold, if a limit that it has in common with others is short."""
        claim = self._claims.get(service.name) if self._lacks_under else None
        if claim is None:
            return None
        limits = limits_of(snapshot, snapshot.tenants[claim.tenant])
        short = next((limit for limit in limits if self._is_short(limit)), None)
        if short is None:
            return None
        at, pods = self._divisions.get(limits[-1].key, (-math.inf, {}))
        if snapshot.at - at >= DIVISION_STANDS or service.name not in pods:
            pods = _Division(snapshot, limits[-1], self._claims).pods
            self._divisions[limits[-1].key] = snapshot.at, pods
        if isinstance(short, Envelope):
            return Share(pods[service.name], claim.needed, f"envelope {short.name}")
        return Share(
            pods[service.name], claim.needed, f"the {tenant_ceiling(short)[1]} of tenant {short.name}"
        )

    def _is_short(self, limit: Tenant | Envelope) -> bool:
        return sum(self._lacking[limit.key].values()) > max(0.0, _most_room(limit)) + SLACK

    def _note(self, name: str, claim: Claim | None) -> None:
        for key in self._lacks_under.pop(name, ()):
            del self._lacking[key][name]
        if self._claims.get(name) != claim:
            self._divisions.clear()
            if claim:
                self._claims[name] = claim
            else:
                del self._claims[name]


def limits_of(snapshot: Snapshot, tenant: Tenant) -> list[Tenant | Envelope]:
    """What bounds a tenant's cores, the widest last."""
    limits: list[Tenant | Envelope] = [] if tenant.cpu_limit is None and tenant.budget is None else [tenant]
    if envelope := snapshot.envelopes.get(tenant.envelope or ""):
        limits.append(envelope)
    return limits


def room_under(limit: Tenant | Envelope) -> float:
    if isinstance(limit, Envelope):
        return limit.cpu - limit.committed_cpu
    return tenant_ceiling(limit)[0] - limit.allocated_cpu


def _most_room(limit: Tenant | Envelope) -> float:
    """Role B raises an envelope that is under our control before anyone has to do without."""
    if isinstance(limit, Envelope) and limit.mode is Mode.CONTROL:
        return max(limit.cpu, limit.max_cpu) - limit.committed_cpu
    return room_under(limit)


def _ours_to_scale(service: Service) -> bool:
    """Room that was kept for any other service would never be taken."""
    steered = service.mode is Mode.CONTROL and not service.scaler and "scale" not in service.vetoes
    return (
        steered and service.replicas > 0 and service.cpu > 0 and service.min_replicas <= service.max_replicas
    )


class _Division:
    """Takes back, on paper, every pod that the present load does not fill, and deals the room out again."""

    def __init__(self, snapshot: Snapshot, limit: Tenant | Envelope, claims: Mapping[str, Claim]) -> None:
        if isinstance(limit, Envelope):
            self._tenants = {
                name: one for name, one in snapshot.tenants.items() if one.envelope == limit.name
            }
            self._free = _most_room(limit)
        else:
            self._tenants, self._free = {limit.name: limit}, math.inf
        self._held = {name: tenant.allocated_cpu for name, tenant in self._tenants.items()}
        self._claims = {name: claim for name, claim in claims.items() if claim.tenant in self._tenants}
        self.pods = {name: snapshot.services[name].replicas for name in self._claims}
        for name, claim in self._claims.items():
            self._add(name, min(0, claim.needed - self.pods[name]))
        self._deal({name: claim.needed for name, claim in self._claims.items()})
        self._deal({name: claim.wanted for name, claim in self._claims.items()})

    def _deal(self, targets: Mapping[str, int]) -> None:
        lines: dict[str, list[tuple[float, str]]] = defaultdict(list)
        for name, target in targets.items():
            if self.pods[name] < target:
                heappush(lines[self._claims[name].tenant], (self.pods[name] / target, name))
        turns = [self._turn(tenant) for tenant in lines]
        heapify(turns)
        while turns:
            tenant = heappop(turns)[-1]
            _, name = heappop(lines[tenant])
            if self._fits(self._claims[name]):
                self._add(name, 1)
                if self.pods[name] < targets[name]:
                    heappush(lines[tenant], (self.pods[name] / targets[name], name))
            if lines[tenant]:
                heappush(turns, self._turn(tenant))

    def _turn(self, tenant: str) -> tuple[float, str]:
        return self._held[tenant] / max(self._tenants[tenant].weight, SLACK), tenant

    def _fits(self, claim: Claim) -> bool:
        own_room = tenant_ceiling(self._tenants[claim.tenant])[0] - self._held[claim.tenant]
        shared = self._unreserved(claim.tenant, claim.cpu)
        return claim.cpu <= own_room + SLACK and shared <= max(0.0, self._free) + SLACK

    def _add(self, name: str, pods: int) -> None:
        claim = self._claims[name]
        self.pods[name] += pods
        self._free -= self._unreserved(claim.tenant, pods * claim.cpu)
        self._held[claim.tenant] += pods * claim.cpu

    def _unreserved(self, tenant: str, cores: float) -> float:
        """The part of a change that others feel. Within its reservation a tenant takes and frees nothing."""
        held, reserved = self._held[tenant], self._tenants[tenant].reserved_cpu
        return max(held + cores, reserved) - max(held, reserved)
