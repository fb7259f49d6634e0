"""Signs of trouble that several roles read, and the topics of the advice that they pass on."""

from enum import StrEnum

from controlplane.contracts.entities import MAX_METRIC_AGE, Node, Replica, Service
from controlplane.contracts.proposals import PROPOSAL_LIFETIME
from controlplane.policy.situation import Situation

LIKELY = 0.5  # a predicted chance from which a role acts on a risk
BUSY_NODE = 0.9  # the share of its CPU in use from which its pods slow each other down


class Topic(StrEnum):
    # From G to A. The first two and the last go on to D.
    OUT_OF_MEMORY = "out-of-memory"
    MEMORY_LEAK = "memory-leak"
    CRASH_LOOP = "crash-loop"
    NODE_FAILURE = "node-failure"
    SLOW = "slow"
    OVERLOAD = "overload"
    # From A to D, from A to E, and from F to E.
    SPARE_POD = "spare-pod"
    MOVE = "move"
    CONTENTION = "contention"


def failure_risk(situation: Situation, node: Node) -> float:
    risk = situation.risks.get(node.key)
    return 1.0 if node.pressure else (risk and risk.node_failure) or 0.0


def node_load(node: Node, now: float) -> float | None:
    """The share of its CPU that is in use, if that was measured lately."""
    if node.cpu_used is None or node.measured_at is None or now - node.measured_at > MAX_METRIC_AGE:
        return None
    return node.cpu_used / node.cpu if node.cpu else None


def endangered(situation: Situation, service: Service) -> list[tuple[Replica, Node]]:
    """Pods that are stranded on a lost node, or run on one that is likely to fail.

    A pod that still serves on a node that is not ready is left alone: someone has cordoned it.
    """
    nodes, found = situation.snapshot.nodes, []
    for pod in service.pods:
        node = nodes.get(pod.node or "")
        if node and (failure_risk(situation, node) >= LIKELY if node.ready else not pod.ready):
            found.append((pod, node))
    return found


def present_need(service: Service, now: float) -> float:
    """The pods that the measured load fills. Nothing, where there is no measurement."""
    usage = service.measured(now)
    return usage.demand / service.pod_capacity if usage and usage.demand else 0.0


def coming_need(situation: Situation, service: Service) -> float:
    """The pods that the load fills now, or may fill before a new pod could serve."""
    forecast = situation.forecasts.get(service.name)
    return max(
        present_need(service, situation.snapshot.at), forecast.high / service.pod_capacity if forecast else 0
    )


def too_slow(service: Service, now: float) -> bool:
    usage = service.measured(now)
    return bool(usage and usage.latency and service.latency_slo and usage.latency > service.latency_slo)


def disrupted_since(situation: Situation, service: Service, proposed_at: float) -> bool:
    """Whether a disruption was sent while a proposal of that moment stood, and so was likely that one."""
    sent_at = situation.guards.last_disruption.get(service.key)
    return sent_at is not None and 0 <= sent_at - proposed_at <= PROPOSAL_LIFETIME
