"""Label selectors, and the scheduling rules of a pod as the contracts' Constraints."""

from collections.abc import Collection, Mapping

from controlplane.adapters.kubernetes.objects import (
    Machine,
    Pod,
    PodSpec,
    PodTerm,
    Requirement,
    Selector,
    Taint,
)
from controlplane.contracts.entities import Constraints

HOSTNAME = "kubernetes.io/hostname"
KEEP_MARKS = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}


def selects(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    return (
        selector is not None
        and selector.match_labels.items() <= labels.items()
        and all(_meets(requirement, labels) for requirement in selector.match_expressions)
    )


def _meets(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(requirement.key), requirement.values
    match requirement.operator:
        case "In" | "NotIn":
            return (value in values) == (requirement.operator == "In")
        case "Exists" | "DoesNotExist":
            return (value is not None) == (requirement.operator == "Exists")
    try:
        excess = int(value or "") - int(values[0])
    except ValueError:
        return False
    return excess > 0 if requirement.operator == "Gt" else excess < 0


def barring_taints(machine: Machine) -> dict[str, Taint]:
    """By the names under which nodes and tolerations are compared."""
    taints = machine.spec.taints
    return {f"{one.key}={one.value}:{one.effect}": one for one in taints if one.effect != "PreferNoSchedule"}


def _tolerates(toleration: Taint, taint: Taint) -> bool:
    value_fits = toleration.operator == "Exists" or toleration.value == taint.value
    return toleration.key in ("", taint.key) and toleration.effect in ("", taint.effect) and value_fits


def _keeps_apart(term: PodTerm, labels: Mapping[str, str]) -> bool:
    return term.topology_key == HOSTNAME and selects(term.label_selector, labels)


def _admits(term: Selector, machine: Machine) -> bool:
    named = {"metadata.name": machine.metadata.name}
    return (
        bool(term.match_expressions or term.match_fields)
        and selects(term, machine.metadata.labels)
        and all(_meets(requirement, named) for requirement in term.match_fields)
    )


def constraints(spec: PodSpec, labels: Mapping[str, str], machines: Collection[Machine]) -> Constraints:
    tolerated = {
        name
        for machine in (machines if spec.tolerations else ())
        for name, taint in barring_taints(machine).items()
        if any(_tolerates(toleration, taint) for toleration in spec.tolerations)
    }
    nodes = None
    if required := spec.affinity.node_affinity.required:
        terms = required.node_selector_terms
        nodes = tuple(one.metadata.name for one in machines if any(_admits(term, one) for term in terms))
    return Constraints(
        node_labels=spec.node_selector,
        tolerations=tuple(sorted(tolerated)),
        one_per_node=any(_keeps_apart(term, labels) for term in spec.affinity.pod_anti_affinity.required),
        nodes=nodes,
    )


def why_pinned(pod: Pod) -> str | None:
    """Why we cannot tell that a pod made from this template would run on another node."""
    spec, meta = pod.spec, pod.metadata
    if mark := next((key for key, value in KEEP_MARKS.items() if meta.annotations.get(key) == value), None):
        return f"its pods are marked with {mark}"
    if spec.node_name:
        return "its template names a node"
    if any(one.persistent_volume_claim is not None or one.host_path is not None for one in spec.volumes):
        return "its pods have volumes that may be bound to their node"
    apart = spec.affinity.pod_anti_affinity.required
    if (
        spec.affinity.pod_affinity.required
        or not all(_keeps_apart(term, meta.labels) for term in apart)
        or any(one.when_unsatisfiable == "DoNotSchedule" for one in spec.topology_spread_constraints)
    ):
        return "its pods have affinity or spread rules that only the scheduler can judge"
    return None
