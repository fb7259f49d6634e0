"""The learned ranker: a linear correction to the urgency that a role gave its proposal.

It is asked only about proposals that the validator has passed, and the Referee compares its answers only
within one precedence. With all weights at zero it keeps the roles' own order.
"""

import math
from typing import Literal

from msgspec import Struct

from controlplane.contracts import actions
from controlplane.contracts.entities import Request, Service
from controlplane.contracts.proposals import Proposal
from controlplane.contracts.snapshot import Snapshot

FEATURES = (
    "adds_replicas",
    "frees_capacity",
    "disrupts",
    "admits",
    "places",
    "dispatches",
    "cores",
    "overload",
    "demand_per_core",
    "deadline_pressure",
    "tenant_weight",
)
_EDGE = 0.02  # keeps the log-odds of an urgency of 0 or 1 finite


class LinearRanker(Struct, frozen=True):
    weights: dict[str, float]  # by feature
    format: Literal[1] = 1

    def __call__(self, proposal: Proposal, snapshot: Snapshot) -> float:
        urgency = _EDGE + (1 - 2 * _EDGE) * min(1.0, max(0.0, proposal.score))
        shift = sum(
            self.weights.get(name, 0.0) * value for name, value in features(proposal, snapshot).items()
        )
        return 0.5 + 0.5 * math.tanh((math.log(urgency / (1 - urgency)) + shift) / 2)


def features(proposal: Proposal, snapshot: Snapshot) -> dict[str, float]:
    """Each is of the order of 1. None names a service or a tenant, so a ranker carries over to others."""
    action, target = proposal.action, snapshot.find(proposal.target)
    added = action.replicas - action.before if isinstance(action, actions.Scale) else 0
    found: dict[str, float] = {
        "adds_replicas": added > 0,
        "frees_capacity": added < 0 or isinstance(action, actions.Reject),
        "disrupts": action.disrupts,
        "admits": isinstance(action, actions.Admit),
        "places": isinstance(action, actions.Place),
        "dispatches": isinstance(action, actions.MarkRunnable),
    }
    if tenant := snapshot.tenants.get(proposal.tenant):
        found["tenant_weight"] = math.log1p(tenant.weight) - math.log(2)
    if isinstance(target, Service) and added > 0:
        found["cores"] = math.log1p(added * target.cpu) / 2
        found["demand_per_core"] = math.log1p(target.pod_capacity / (target.cpu or 1.0)) / 3
        if (usage := target.measured(snapshot.at)) and usage.demand and target.replicas:
            found["overload"] = min(2.0, max(0.0, usage.demand / (target.replicas * target.pod_capacity) - 1))
    elif isinstance(target, Request):
        found["cores"] = math.log1p(target.cpu) / 2
        if target.deadline is not None and target.duration:
            found["deadline_pressure"] = target.duration / max(target.duration, target.deadline - snapshot.at)
    return found
