"""Role D: replicas, CPU and memory."""

from collections.abc import Iterable, Sequence

from controlplane.contracts.entities import Kind
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Opinion
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.policy.replicas import ReplicaRule
from controlplane.policy.roles.scaling import scale
from controlplane.policy.situation import Situation


class Sizing:
    role = Role.SIZING

    def __init__(self, rule: ReplicaRule) -> None:
        self._rule = rule

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        return changed.get(Kind.SERVICE, ())

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        service = situation.snapshot.services.get(subject)
        if service is None:
            return ()
        plan = self._rule.plan(service, situation.forecasts.get(subject), situation.snapshot.at)
        return (scale(situation, service, plan),)
