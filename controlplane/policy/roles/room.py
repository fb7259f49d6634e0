"""Whether there is room for a batch request: now, or once the work that was admitted has ended."""

from collections.abc import Iterator
from itertools import accumulate

from msgspec.structs import replace

from controlplane.contracts.capacity import SLACK, cpu_room, misfit, tenant_ceiling
from controlplane.contracts.entities import Constraints, Node, Request, RequestState, WaitingPod
from controlplane.contracts.snapshot import Snapshot

ANYWHERE = Constraints()


def hopeless(snapshot: Snapshot, request: Request) -> str | None:
    """Why no wait could help a request. A budget is no such cause, because prices fall again."""
    if request.deadline is not None and snapshot.at + (request.duration or 0.0) > request.deadline:
        return "It can no longer finish by its deadline."
    tenant = snapshot.tenants.get(request.tenant)
    if tenant and tenant.cpu_limit is not None and request.cpu > tenant.cpu_limit + SLACK:
        return f"It needs {request.cpu:g} cores, and its tenant's limit is {tenant.cpu_limit:g}."
    envelope = snapshot.envelopes.get(tenant.envelope or "") if tenant else None
    if envelope and request.cpu > envelope.max_cpu + SLACK:
        return f"It needs {request.cpu:g} cores, and the provider has {envelope.max_cpu:g} at most."
    return None


def obstacle(snapshot: Snapshot, request: Request, headroom: bool = False) -> str | None:
    """Why a request cannot start now. With `headroom`, it must also leave services their room to grow."""
    room, cause = cpu_room(snapshot, request.tenant)
    if request.cpu > room + SLACK:
        return f"It needs {request.cpu:g} cores, and {cause} leaves {room:g}."
    if request.needs_placement and not any(homes(snapshot, request)):
        return "No node has room for it."
    tenant = snapshot.tenants[request.tenant]
    envelope = snapshot.envelopes.get(tenant.envelope or "")
    unreserved = request.cpu - max(0.0, tenant.reserved_cpu - tenant.allocated_cpu)
    if headroom and envelope and unreserved > 0:
        kept = envelope.headroom * envelope.allocated_cpu
        on_paper = unreserved + kept <= envelope.max_cpu - envelope.committed_cpu + SLACK
        if not on_paper or (
            request.needs_placement and kept and not _nodes_have(snapshot, request.cpu + kept)
        ):
            return "It would take the headroom that services need to grow."
    return None


def homes(snapshot: Snapshot, request: Request) -> Iterator[Node]:
    nodes = snapshot.nodes.values()
    return (node for node in nodes if not misfit(node, request.cpu, request.memory, ANYWHERE, None))


def displaced(snapshot: Snapshot, since: float) -> WaitingPod | None:
    """An admitted request's pod that has lacked a node since then, and that smaller work keeps out."""
    pods = snapshot.waiting_pods.values()
    return next(
        (pod for pod in pods if pod.request and pod.since <= since and _fits_later(snapshot, pod)), None
    )


def over_own_ceiling(snapshot: Snapshot, request: Request) -> bool:
    tenant = snapshot.tenants[request.tenant]
    return tenant.allocated_cpu + request.cpu > tenant_ceiling(tenant)[0] + SLACK


def worth_waiting_for(snapshot: Snapshot, request: Request) -> bool:
    """Whether it would fit once all admitted work had ended. If not, keeping room helps nobody."""
    tenant = snapshot.tenants[request.tenant]
    admitted = [one for one in snapshot.requests.values() if one.state is RequestState.ADMITTED]
    own = sum(one.cpu for one in admitted if one.tenant == tenant.name)
    if tenant.allocated_cpu - own + request.cpu > tenant_ceiling(tenant)[0] + SLACK:
        return False
    if envelope := snapshot.envelopes.get(tenant.envelope or ""):
        unused = max(0.0, tenant.reserved_cpu - tenant.allocated_cpu)
        if envelope.allocated_cpu + envelope.reserved_cpu - unused + request.cpu > envelope.max_cpu + SLACK:
            return False
    return bool(admitted) and (not request.needs_placement or _fits_later(snapshot, request))


def _nodes_have(snapshot: Snapshot, cpu: float) -> bool:
    """The provider's maximum also counts nodes that are lost, or are set aside by a taint."""
    free = (
        node.cpu - node.allocated_cpu for node in snapshot.nodes.values() if node.ready and not node.taints
    )
    return any(total + SLACK >= cpu for total in accumulate(free))


def _fits_later(snapshot: Snapshot, work: Request | WaitingPod) -> bool:
    rules = work.constraints if isinstance(work, WaitingPod) else ANYWHERE
    for node in snapshot.nodes.values():
        staying = [pod for pod in node.residents if pod.service]
        cpu, memory = sum(pod.cpu for pod in staying), sum(pod.memory for pod in staying)
        if not misfit(
            replace(node, allocated_cpu=cpu, allocated_memory=memory), work.cpu, work.memory, rules, None
        ):
            return True
    return False
