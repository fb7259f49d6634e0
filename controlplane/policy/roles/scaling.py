"""Role D's replica count: the rule's plan, held to bounds, budget and the shared guards."""

import math
from collections.abc import Sequence

from controlplane.contracts.actions import Scale
from controlplane.contracts.capacity import SLACK, affordable_replicas, fewest_replicas
from controlplane.contracts.entities import Service
from controlplane.contracts.feasibility import may_shrink
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Advice, Hold, Opinion
from controlplane.policy.replicas import Plan
from controlplane.policy.roles.sharing import Share
from controlplane.policy.roles.signs import present_need
from controlplane.policy.situation import Situation

# A pod that was given to an overloaded neighbour cannot be had back, so the noise of the load keeps its pods.
KEPT_MARGIN = 1.1


def scale(
    situation: Situation,
    service: Service,
    plan: Plan,
    parents: Sequence[Advice] = (),
    share: Share | None = None,
) -> Opinion:
    """Growth counts as recovery when role A has asked for it, with `parents`."""
    name, replicas = service.name, service.replicas
    if not replicas:
        return Hold(reason=f"Someone set {name} to zero replicas, so it is paused.", service=name)
    if service.min_replicas > service.max_replicas:
        reason = f"Its minimum of {service.min_replicas} pods is above its maximum, so the count stays."
        return Hold(reason=reason, service=name, incident="bounds")
    wanted, reason = plan
    if wanted < (fewest := fewest_replicas(service) or 1):
        wanted, reason = fewest, _floor_reason(service, fewest)
    if share and share.pods < replicas and (release := _give_back(situation, service, wanted, share)):
        return release
    if wanted > replicas and replicas <= service.max_replicas:
        return _grow(situation, service, Plan(wanted, reason), parents, share)
    if wanted > service.max_replicas:
        wanted, reason = service.max_replicas, f"Its maximum is {service.max_replicas} pods."
    if wanted < replicas:
        return _shrink(situation, service, wanted, reason)
    if service.unschedulable:
        reason = f"{reason} No node has room for {service.unschedulable} of its pods, which serve nothing."
        return Hold(reason=reason, service=name, incident="no-capacity")
    return Hold(reason=reason, service=name)


def _floor_reason(service: Service, fewest: int) -> str:
    if fewest > max(1, service.min_replicas):
        return f"Its disruption budget keeps {fewest} pods, which leaves none to evict in a drain."
    return f"The load needs no more than its minimum of {fewest}."


def _give_back(situation: Situation, service: Service, wanted: int, share: Share) -> Opinion | None:
    now = situation.snapshot.at
    kept = max(share.pods, math.ceil(present_need(service, now) * KEPT_MARGIN - SLACK))
    if kept >= min(wanted, service.replicas) or may_shrink(service, now, situation.guards):
        return None
    reason = (
        f"More is wanted than {share.limit} allows, so it gives back headroom. "
        f"Its present load needs only {share.needed} of its {service.replicas} pods."
    )
    action = Scale(service.name, service.replicas, kept)
    return situation.propose(Role.SIZING, action, service, reason, score=0.8)


def _grow(
    situation: Situation, service: Service, plan: Plan, parents: Sequence[Advice], share: Share | None
) -> Opinion:
    wanted, reason = plan
    most, cause = affordable_replicas(situation.snapshot, service)
    if share and share.pods < min(most, wanted):
        most, cause = share.pods, f"its share of {share.limit}"
    need = present_need(service, situation.snapshot.at)
    if most < wanted:
        reason = f"{reason} It wants {wanted} pods, and {cause} allows {most}."
        if most <= service.replicas:
            incident = "replica-ceiling" if need > service.replicas else None
            return Hold(reason=reason, service=service.name, incident=incident)
    if share and service.replicas < share.needed < min(most, wanted):
        most = share.needed
        reason = f"It needs {most} pods now. Room under {share.limit} is short, so headroom comes later."
    # Pods for the present load come first, the worst lack first; then headroom for those most at risk.
    risk = situation.risks.get(service.key)
    if need > service.replicas:
        score = 1.0 - 0.1 * service.replicas / need
    else:
        score = 0.6 + 0.2 * ((risk and risk.overload) or 0.0)
    action = Scale(service.name, service.replicas, min(wanted, most))
    return situation.propose(
        Role.SIZING, action, service, reason, score=score, recovery=bool(parents), parents=parents
    )


def _shrink(situation: Situation, service: Service, wanted: int, reason: str) -> Opinion:
    now, replicas = situation.snapshot.at, service.replicas
    if refusal := may_shrink(service, now, situation.guards):
        return Hold(
            reason=f"It needs only {wanted} of its {replicas} pods. {refusal.reason}", service=service.name
        )
    filled = min(service.max_replicas, math.ceil(present_need(service, now) - SLACK))
    kept = max(wanted, filled)
    if kept >= replicas:
        return Hold(reason=f"The present load fills {filled} pods.", service=service.name)
    return situation.propose(Role.SIZING, Scale(service.name, replicas, kept), service, reason, score=0.3)
