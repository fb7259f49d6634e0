"""How much room there is. Roles plan with these sums and the validator checks with the same ones."""

import math

from controlplane.contracts.entities import Constraints, Node, Service, Tenant
from controlplane.contracts.snapshot import Snapshot

SLACK = 1e-6  # sums of fractional cores are not exact


def tenant_ceiling(tenant: Tenant) -> tuple[float, str]:
    """The most cores that a tenant may hold, and what sets that."""
    ceiling = (math.inf if tenant.cpu_limit is None else tenant.cpu_limit, "CPU limit")
    if tenant.budget is not None and tenant.cpu_price > 0:
        ceiling = min(ceiling, (tenant.budget / tenant.cpu_price, "budget"))
    return ceiling


def cpu_room(snapshot: Snapshot, name: str) -> tuple[float, str]:
    """The cores that a tenant can still take, and what ends them."""
    tenant = snapshot.tenants[name]
    ceiling, cause = tenant_ceiling(tenant)
    room = (ceiling - tenant.allocated_cpu, f"the {cause} of tenant {name}")
    if envelope := snapshot.envelopes.get(tenant.envelope or ""):
        own_reservation = max(0.0, tenant.reserved_cpu - tenant.allocated_cpu)
        room = min(
            room, (envelope.cpu - envelope.committed_cpu + own_reservation, f"envelope {envelope.name}")
        )
    return max(0.0, room[0]), room[1]


def affordable_replicas(snapshot: Snapshot, service: Service) -> tuple[int, str]:
    """The most replicas that a service can have now, and what sets that."""
    room, cause = cpu_room(snapshot, service.tenant)
    if service.cpu > 0 and service.replicas + (room + SLACK) / service.cpu < service.max_replicas:
        return service.replicas + int((room + SLACK) / service.cpu), cause
    return service.max_replicas, "its maximum"


def fewest_replicas(service: Service) -> int:
    """A scale-down ignores disruption budgets, so we keep them ourselves."""
    return max(service.min_replicas, min(service.min_available, service.max_replicas))


def misfit(node: Node, cpu: float, memory: float, rules: Constraints, service: str | None) -> str | None:
    """Why a pod cannot run on a node, or None if it can."""
    if not node.ready:
        return "is not ready"
    if node.allocated_cpu + cpu > node.cpu + SLACK or node.allocated_memory + memory > node.memory + SLACK:
        return "has no room"
    if any(taint not in rules.tolerations for taint in node.taints):
        return "has a taint that the pod does not tolerate"
    allowed = rules.nodes is None or node.name in rules.nodes
    if not allowed or not rules.node_labels.items() <= node.labels.items():
        return "does not match the pod's affinity"
    if rules.one_per_node and service and any(other.service == service for other in node.residents):
        return "already runs a pod of this service"
    return None
