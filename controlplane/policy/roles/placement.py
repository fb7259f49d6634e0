"""Role E: the first node of each pod, and a better one when A or F says that a pod should leave."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

from controlplane.contracts.actions import Move, Place
from controlplane.contracts.capacity import misfit
from controlplane.contracts.durations import HOUR, MINUTE, format_duration
from controlplane.contracts.entities import Kind, Node, Replica, Service, WaitingPod
from controlplane.contracts.feasibility import may_disrupt, may_evict
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Advice, Hold, Opinion
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.policy.roles.signs import (
    BUSY_NODE,
    LIKELY,
    disrupted_since,
    failure_risk,
    node_load,
    present_need,
)
from controlplane.policy.situation import Situation

ENOUGH_CANDIDATES = 24  # sound nodes to compare, so that a choice costs the same in a cluster of any size
RETURN_BACKOFF = HOUR
WAITING = Kind.POD.key("")  # the subjects that begin so are pods; the others are services


class Placement:
    role = Role.PLACEMENT
    basis = "suits it best by risk, load and failure domain"
    batch_basis = "suits it best by risk, and packs batch work most tightly"

    def __init__(self) -> None:
        self._nodes: list[str] = []
        self._known: set[str] = set()
        self._leaving: dict[str, tuple[Move, float]] = {}  # by service: the latest move proposed, and when
        self._left: dict[str, tuple[Move, float]] = {}  # the latest that was carried out

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        for name in changed.get(Kind.NODE, ()):
            if (name in snapshot.nodes) != (name in self._known):
                self._nodes, self._known = sorted(snapshot.nodes), set(snapshot.nodes)
                break
        pods = [WAITING + name for name in changed.get(Kind.POD, ())]
        return [*pods, *map(Kind.SERVICE.key, changed.get(Kind.SERVICE, ()))] if self._nodes else pods

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        name = subject.partition("/")[2]
        if subject.startswith(WAITING):
            pod = situation.snapshot.waiting_pods.get(name)
            return [self._place(situation, pod)] if pod else ()
        service = situation.snapshot.services.get(name)
        if service is None:
            self._leaving.pop(name, None)
            self._left.pop(name, None)
        advice = situation.advice_for(self.role, name)
        return self.reschedule(situation, service, advice) if service and advice else ()

    def cost(
        self, situation: Situation, node: Node, pod: Service | WaitingPod, kin: Counter[str]
    ) -> tuple[float, ...]:
        """Lower is better. The first figure is not zero for a node that is to be avoided.

        A service's pods spread over zones and nodes. Batch work packs, which leaves room for large jobs.
        """
        risk, load = failure_risk(situation, node), node_load(node, situation.snapshot.at) or 0.0
        fill = node.allocated_cpu / node.cpu if node.cpu else 1.0
        avoid = 2 * (risk >= LIKELY) + (load >= BUSY_NODE)
        if isinstance(pod, WaitingPod) and pod.service is None:
            return avoid, risk - fill
        return avoid, kin[f"zone/{node.zone}"] + kin[node.name] + max(fill, load) + 2 * risk

    def reschedule(
        self, situation: Situation, service: Service, advice: Sequence[Advice]
    ) -> Sequence[Opinion]:
        """One pod at a time: first those that serve nothing, then those on failing nodes."""
        pods = {pod.name: pod for pod in service.pods}
        asked = [(pods[one.pod], one) for one in advice if one.pod in pods and pods[one.pod].node == one.node]
        if not asked:
            return ()
        pod, cause = min(asked, key=lambda pair: (pair[0].ready, pair[1].owner is not Role.RECOVERY))
        if hold := self._hindrance(situation, service, pod, cause):
            return [hold]
        node, cost, _ = self._choose(situation, service, service, pod.name, leaving=pod)
        if node is None or (cost[0] and pod.ready):
            reason = f"{cause.reason} No sound node has room for {pod.name}."
            return [Hold(reason=reason, service=service.name, incident="no-destination")]
        move = Move(service.name, pod.name, cause.node or "", node.name)
        self._leaving[service.name] = move, situation.snapshot.at
        reason = f"{cause.reason} {node.name} is sound and has room."
        recovery, score = cause.owner is Role.RECOVERY, 0.55 if pod.ready else 0.6
        return [
            situation.propose(
                self.role,
                move,
                service,
                reason,
                score=score,
                recovery=recovery,
                evidence=[node],
                parents=[cause],
            )
        ]

    def _hindrance(self, situation: Situation, service: Service, pod: Replica, cause: Advice) -> Hold | None:
        now, name = situation.snapshot.at, service.name
        if name in self._leaving and disrupted_since(situation, service, self._leaving[name][1]):
            self._left[name] = self._leaving.pop(name)
        if name in self._left and pod.ready:
            move, at = self._left[name]
            if pod.node == move.source and pod.started_at >= at - 1 and now - at < RETURN_BACKOFF:
                wait = format_duration(at + RETURN_BACKOFF - now)
                reason = f"The last pod that left {move.source} came back to it. The next try is in {wait}."
                return Hold(reason=reason, service=name, incident="move-undone")
        if refusal := may_disrupt(service, now, situation.guards) or may_evict(service, pod):
            return Hold(reason=f"{cause.reason} {refusal.reason}", service=name)
        if pod.ready and present_need(service, now) > service.ready - 1:
            return Hold(reason=f"{cause.reason} The other pods could not carry the load yet.", service=name)
        return None

    def _place(self, situation: Situation, pod: WaitingPod) -> Opinion:
        snapshot = situation.snapshot
        service = snapshot.services.get(pod.service or "")
        node, _, misfits = self._choose(situation, pod, service, pod.name)
        waited = snapshot.at - pod.since
        if node is None:
            causes = "; ".join(_nodes_that(*cause) for cause in misfits.most_common()) or "there are none"
            incident = "unschedulable" if waited >= MINUTE else None
            return Hold(reason=f"No node fits {pod.name}: {causes}.", service=pod.service, incident=incident)
        # Scores differ slightly, so that one placement does not make every rival be rebuilt.
        score = _urgency(pod, service, snapshot.at) + 0.02 * waited / (waited + MINUTE)
        score += _turn(pod.name) / 2**32 * 1e-6
        reason = f"Of the nodes that fit, {node.name} {self.basis if pod.service else self.batch_basis}."
        evidence = [node, service] if service else [node]
        return situation.propose(
            self.role, Place(pod.name, node.name), pod, reason, score=score, evidence=evidence
        )

    def _choose(
        self,
        situation: Situation,
        pod: Service | WaitingPod,
        service: Service | None,
        name: str,
        leaving: Replica | None = None,
    ) -> tuple[Node | None, tuple[float, ...], Counter[str]]:
        """The best node and its cost, and why others did not fit."""
        nodes = situation.snapshot.nodes
        kin: Counter[str] = Counter()  # the service's other pods, by node and by zone
        for other in service.pods if service else ():
            if other is not leaving and (home := nodes.get(other.node or "")) and home.ready:
                kin[home.name] += 1
                kin[f"zone/{home.zone}"] += 1
        misfits: Counter[str] = Counter()
        best: tuple[tuple[float, ...], str] | None = None
        sound = 0
        for candidate in _in_turn(self._nodes, name):
            node = nodes.get(candidate)
            if node is None or (leaving and leaving.node == candidate):
                continue
            if problem := misfit(
                node, pod.cpu, pod.memory, pod.constraints, service.name if service else None
            ):
                misfits[problem] += 1
                continue
            ranked = self.cost(situation, node, pod, kin), candidate
            best = min(best or ranked, ranked)
            sound += not ranked[0][0]
            if sound >= ENOUGH_CANDIDATES:
                break
        return (nodes[best[1]], best[0], misfits) if best else (None, (), misfits)


def _nodes_that(problem: str, count: int) -> str:
    return f"one node {problem}" if count == 1 else f"each of {count} nodes {problem}"


def _urgency(pod: WaitingPod, service: Service | None, now: float) -> float:
    """Where nodes are short: the services with least of their present load placed, batch work, headroom."""
    if service is None:
        return 0.7
    ahead = sum(other.node is not None or other.name < pod.name for other in service.pods)
    need = max(1.0, present_need(service, now))
    return 0.88 - 0.18 * ahead / need if ahead < need else 0.56


def _turn(name: str) -> int:
    return zlib.crc32(name.encode())


def _in_turn(nodes: Sequence[str], name: str) -> Iterable[str]:
    """Every node once, from the pod's own start. A prime stride mixes zones, whose names sort together."""
    start = _turn(name)
    return (nodes[(start + step * 1_000_003) % len(nodes)] for step in range(len(nodes)))
