"""Role F: finds nodes on which one tenant's pods crowd out another's, and tells E whose pods suffer."""

from collections.abc import Iterable, Sequence

from controlplane.contracts.entities import Kind, Resident
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Hold, Opinion
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.policy.roles.signs import BUSY_NODE, Topic, node_load
from controlplane.policy.situation import Situation

NOTABLE_EXCESS = 0.05  # of the node's CPU


class Interference:
    role = Role.INTERFERENCE

    def __init__(self) -> None:
        self._first_seen: dict[str, float] = {}  # by node: the metric timestamp at which it became contended

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        return changed.get(Kind.NODE, ())

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        snapshot = situation.snapshot
        node, first_seen = snapshot.nodes.get(subject), self._first_seen.pop(subject, None)
        load = node_load(node, snapshot.at) if node and node.ready else None
        if node is None or node.measured_at is None or load is None or load < BUSY_NODE:
            return ()
        noisy = {pod.tenant for pod in node.residents if _excess(pod) >= NOTABLE_EXCESS * node.cpu}
        victims = [
            pod for pod in node.residents if pod.tenant not in noisy and pod.service in snapshot.services
        ]
        if not noisy or not victims:
            return ()
        first_seen = self._first_seen[subject] = node.measured_at if first_seen is None else first_seen
        worst = max(node.residents, key=_excess)
        reason = (
            f"{node.name} is {load:.0%} busy, and {worst.pod} of tenant {worst.tenant} uses "
            f"{_excess(worst):.1f} cores above its request."
        )
        if node.measured_at <= first_seen:
            return [Hold(reason=f"{reason} One sample is not enough to move a pod.")]
        return [
            situation.advise(
                self.role,
                Role.PLACEMENT,
                Topic.CONTENTION,
                snapshot.services[pod.service or ""],
                reason,
                node=node.name,
                pod=pod.pod,
                confirmed=True,
                evidence=[node],
            )
            for pod in victims
        ]


def _excess(pod: Resident) -> float:
    return 0.0 if pod.cpu_used is None else pod.cpu_used - pod.cpu
