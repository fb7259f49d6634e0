"""Role B: the provider's envelope. It grows before work has to wait for it, and shrinks slowly.

What waits for room is kept as a running sum, so one change costs the same in a cluster of any size.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from controlplane.contracts.actions import SetEnvelope
from controlplane.contracts.capacity import SLACK, fewest_replicas, tenant_ceiling
from controlplane.contracts.durations import MINUTE
from controlplane.contracts.entities import Envelope, Kind, Request, RequestState, Service
from controlplane.contracts.guards import HEALTHY_OBSERVATIONS
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Hold, Opinion
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.policy.roles.room import hopeless
from controlplane.policy.roles.signs import coming_need
from controlplane.policy.situation import Situation

SPARE_FOR = 5 * MINUTE  # cores are given back when they have been spare for this long
MARGIN = 0.05  # taken on top at each change, so that the next small one needs no write
LARGEST_CUT = 0.25


class Capacity:
    role = Role.CAPACITY

    def __init__(self) -> None:
        self._unread: dict[tuple[Kind, str], None] = {}
        self._wishes: dict[tuple[Kind, str], tuple[str, float]] = {}  # entity -> its tenant, and the cores
        self._wished: dict[str, float] = defaultdict(float)  # by tenant
        self._claims: dict[str, tuple[str, float]] = {}  # tenant -> its envelope, and the cores it may add
        self._claimed: dict[str, float] = defaultdict(float)  # by envelope
        self._spare: dict[str, tuple[float, float]] = {}  # envelope -> since when, and its peak need since

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        if not snapshot.envelopes:
            return changed.get(Kind.ENVELOPE, ())
        subjects = dict.fromkeys(changed.get(Kind.ENVELOPE, ()))
        for kind in (Kind.SERVICE, Kind.REQUEST, Kind.TENANT):
            for name in changed.get(kind, ()):
                self._unread[kind, name] = None
                entity = snapshot.tables[kind].get(name)
                tenant = entity and snapshot.tenants.get(entity.tenant)
                if tenant and tenant.envelope:
                    subjects[tenant.envelope] = None
        return subjects

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        self._read(situation)
        envelope = situation.snapshot.envelopes.get(subject)
        if envelope is None:
            self._spare.pop(subject, None)
            return ()
        waiting = self._claimed[subject]
        need = max(envelope.min_cpu, (envelope.committed_cpu + waiting) * (1 + envelope.headroom))
        account = (
            f"Allocations take {envelope.allocated_cpu:g} cores, admitted work {envelope.admitted_cpu:g} and "
            f"reservations {envelope.reserved_cpu:g}. Work that is coming needs {waiting:g} more, and "
            f"{envelope.headroom:.0%} should stay free."
        )
        if need <= envelope.cpu + SLACK:
            return [self._contract(situation, envelope, need, account)]
        self._spare.pop(subject, None)
        if envelope.cpu >= envelope.max_cpu:
            return [Hold(reason=f"{account} The provider has no more than {envelope.max_cpu:g}.")]
        action = SetEnvelope(subject, envelope.cpu, min(envelope.max_cpu, _with_margin(need)))
        return [situation.propose(self.role, action, envelope, account, score=1.0)]  # others wait for this

    def _contract(self, situation: Situation, envelope: Envelope, need: float, account: str) -> Opinion:
        now, name = situation.snapshot.at, envelope.name
        if _with_margin(need) > envelope.cpu * (1 - MARGIN) or not envelope.cpu:
            self._spare.pop(name, None)
            return Hold(reason=account)
        since, peak = self._spare.get(name, (now, need))
        if situation.guards.last_write.get(envelope.key, -math.inf) > since:
            since, peak = now, need
        peak = max(peak, need)
        self._spare[name] = since, peak
        cpu = max(_with_margin(peak), envelope.cpu * (1 - LARGEST_CUT) // 1)
        if now - since < SPARE_FOR or cpu >= envelope.cpu:
            return Hold(reason=f"{account} The rest has not been spare for long.")
        if not situation.guards.proven_healthy(envelope.key):
            return Hold(reason=f"{account} Shrinking needs {HEALTHY_OBSERVATIONS} healthy measurements.")
        action = SetEnvelope(name, envelope.cpu, cpu)
        return situation.propose(self.role, action, envelope, f"{account} The rest is spare.", score=0.2)

    def _read(self, situation: Situation) -> None:
        snapshot = situation.snapshot
        tenants: dict[str, None] = {}
        for kind, name in self._unread:
            entity = snapshot.tables[kind].get(name)
            if kind is Kind.TENANT:
                tenants[name] = None
                continue
            wish = (entity.tenant, _wish(situation, entity)) if entity else None
            tenants.update(dict.fromkeys(_rebook(self._wishes, self._wished, (kind, name), wish)))
        self._unread.clear()
        for name in tenants:
            claim = None
            if (tenant := snapshot.tenants.get(name)) and tenant.envelope:
                held = max(tenant.allocated_cpu, tenant.reserved_cpu)
                wanted = min(tenant.allocated_cpu + self._wished[name], tenant_ceiling(tenant)[0])
                claim = tenant.envelope, wanted - held
            _rebook(self._claims, self._claimed, name, claim)


def _wish(situation: Situation, entity: Service | Request) -> float:
    """The cores that a service or a request is about to ask for."""
    if isinstance(entity, Request):
        waits = entity.state is not RequestState.ADMITTED and not hopeless(situation.snapshot, entity)
        return entity.cpu if waits else 0.0
    if not entity.replicas:
        return 0.0
    pods = min(entity.max_replicas, max(fewest_replicas(entity), math.ceil(coming_need(situation, entity))))
    return (pods - entity.replicas) * entity.cpu


def _rebook[Key](
    entries: dict[Key, tuple[str, float]], sums: dict[str, float], key: Key, entry: tuple[str, float] | None
) -> list[str]:
    """Replace one entry of a set of running sums. Returns the accounts that it touched."""
    touched = []
    if old := entries.pop(key, None):
        sums[old[0]] = max(0.0, round(sums[old[0]] - old[1], 6))
        touched.append(old[0])
    if entry and (cores := round(entry[1], 6)) > 0:
        entries[key] = entry[0], cores
        sums[entry[0]] = round(sums[entry[0]] + cores, 6)
        touched.append(entry[0])
    return touched


def _with_margin(cpu: float) -> float:
    """In whole cores, and never none: an envelope of zero would stop even a rollout."""
    return float(max(1, math.ceil(cpu * (1 + MARGIN) - SLACK)))
