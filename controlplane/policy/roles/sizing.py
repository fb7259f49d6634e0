"""Role D: replicas, CPU and memory.

The replica rule knows demand. This role adds what demand does not show: pods that are about to be lost,
pods that are slower than they should be, and pods that die for lack of memory.
"""

import math
from collections.abc import Iterable, Sequence

from controlplane.contracts.capacity import SLACK, fewest_replicas
from controlplane.contracts.durations import MINUTE
from controlplane.contracts.entities import Kind, Service
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Advice, Hold, Opinion
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.policy.replicas import Plan, ReplicaRule
from controlplane.policy.roles.resizing import Resizer
from controlplane.policy.roles.scaling import scale
from controlplane.policy.roles.sharing import Sharing, limits_of, room_under
from controlplane.policy.roles.signs import Topic, coming_need, present_need, too_slow
from controlplane.policy.situation import Situation

# Latency may have a cause that no pod cures, so it adds a bounded share, for long enough not to flap.
SLOW_FACTOR, SLOW_HOLD = 1.5, 10 * MINUTE
MEMORY_TOPICS = (Topic.OUT_OF_MEMORY, Topic.MEMORY_LEAK)


class Sizing:
    role = Role.SIZING

    def __init__(self, rule: ReplicaRule) -> None:
        self._rule = rule
        self._resizer = Resizer()
        self._slow: dict[str, tuple[float, float]] = {}  # service -> first and latest slow sample
        self._sharing = Sharing()
        self._unplanned: Iterable[str] = ()
        self._plans: dict[str, Plan] = {}  # made in this cycle, and not yet used
        # By the key of a tenant or an envelope: the room that it had, and the services that wait for more.
        self._capped: dict[str, tuple[float, dict[str, None]]] = {}

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        subjects: Iterable[str] = changed.get(Kind.SERVICE, ())
        for kind in (Kind.TENANT, Kind.ENVELOPE) if self._capped else ():
            for name in changed.get(kind, ()):
                limit, capped = snapshot.tables[kind].get(name), self._capped.get(kind.key(name))
                if capped and (limit is None or room_under(limit) > capped[0] + SLACK):
                    subjects = dict.fromkeys(subjects) | self._capped.pop(kind.key(name))[1]
        self._unplanned = subjects
        return subjects

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        snapshot = situation.snapshot
        for name in self._unplanned:  # all claims are in before any service gets its share
            self._plan(situation, name)
        self._unplanned = ()
        if subject not in self._plans:
            self._plan(situation, subject)
        service = snapshot.services.get(subject)
        if service is None:
            return ()
        plan, share = self._plans.pop(subject), self._sharing.share(snapshot, service)
        advice = situation.advice_for(self.role, subject)
        parents = [one for one in advice if one.topic not in MEMORY_TOPICS]
        replicas = scale(situation, service, plan, parents, share)
        if isinstance(replicas, Hold) and (share.pods if share else plan.replicas) > service.replicas:
            self._note_capped(snapshot, service)
        if not (advice or service.cpu_bounds or service.memory_bounds):
            return (replicas,)
        size = self._resizer.consider(
            situation, service, [one for one in advice if one.topic in MEMORY_TOPICS]
        )
        return (replicas, size) if size else (replicas,)

    def _plan(self, situation: Situation, name: str) -> None:
        snapshot = situation.snapshot
        service = snapshot.services.get(name)
        if service is None:
            self._resizer.forget(name)
            self._sharing.forget(name)
            self._slow.pop(name, None)
            return
        plan = for_demand = self._rule.plan(service, situation.forecasts.get(name), snapshot.at)
        advice = situation.advice_for(self.role, name)
        if advice or service.oom or service.latency_slo:
            plan = self._allow_for_health(situation, service, plan, advice)
        self._plans[name] = plan
        if len(snapshot.services) > 1:
            self._sharing.claim(snapshot, service, plan.replicas, plan.replicas > for_demand.replicas)
        else:
            self._sharing.forget(name)

    def _note_capped(self, snapshot: Snapshot, service: Service) -> None:
        """Room that comes free is offered to it at once, before batch work can be admitted to it."""
        tenant = snapshot.tenants.get(service.tenant)
        for limit in (
            limits_of(snapshot, tenant) if tenant and service.replicas < service.max_replicas else ()
        ):
            waiting = self._capped.get(limit.key, (0.0, {}))[1]
            waiting[service.name] = None
            self._capped[limit.key] = room_under(limit), waiting

    def _allow_for_health(
        self, situation: Situation, service: Service, plan: Plan, advice: Sequence[Advice]
    ) -> Plan:
        """Each allowance builds on what the load needs, never on the present count, so none ratchets."""
        now = situation.snapshot.at
        if service.short_of_memory(now):
            most = max(service.replicas, math.ceil(coming_need(situation, service) - SLACK))
            if plan.replicas > most:
                return Plan(most, "Its pods lack memory, so it gets only the replicas that its load needs.")
            return plan
        factor = self._slowness(service, now)
        spares = [one for one in advice if one.topic == Topic.SPARE_POD]
        if factor == 1 and not spares:
            return plan
        need = max(1, fewest_replicas(service), math.ceil(coming_need(situation, service) - SLACK))
        wanted = (
            min(plan.replicas, need)
            if factor == 1
            else max(need, math.ceil(present_need(service, now) * factor))
        )
        wanted += min(wanted, len(spares))
        if wanted <= plan.replicas:
            return plan
        if spares:
            return Plan(wanted, f"{spares[0].reason} Spare pods stand in for those in danger.")
        return Plan(wanted, "It has missed its latency objective at a load that its pods should carry.")

    def _slowness(self, service: Service, now: float) -> float:
        """By how much to allow for slow pods. It takes two slow samples that overload does not explain."""
        seen = self._slow.get(service.name)
        if seen and now - seen[1] > (SLOW_HOLD if seen[1] > seen[0] else MINUTE):
            del self._slow[service.name]
            seen = None
        usage = service.usage
        if (
            usage
            and too_slow(service, now)
            and service.ready >= service.replicas >= present_need(service, now)
        ):
            seen = self._slow[service.name] = (seen[0] if seen else usage.at), usage.at
        return SLOW_FACTOR if seen and seen[1] > seen[0] else 1.0
