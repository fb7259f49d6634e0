"""The validator's rule for each kind of action. A rule returns why the action cannot run now, or None."""

from collections.abc import Callable
from typing import Any, NamedTuple

from controlplane.contracts import actions
from controlplane.contracts.capacity import SLACK, affordable_replicas, cpu_room, fewest_replicas, misfit
from controlplane.contracts.dags import ready_tasks, running_tasks
from controlplane.contracts.durations import format_duration
from controlplane.contracts.entities import (
    Dag,
    Envelope,
    Replica,
    Request,
    RequestState,
    Service,
    WaitingPod,
)
from controlplane.contracts.guards import HEALTHY_OBSERVATIONS, RESTART_LIMIT, Guards
from controlplane.contracts.snapshot import Snapshot

MAX_RESIZE_FACTOR = 2.0


class Refusal(NamedTuple):
    code: str  # stable, for filters and for folding repeats
    reason: str


def may_shrink(service: Service, now: float, guards: Guards) -> Refusal | None:
    """Slow starters must look healthy for longer, because a mistake takes longer to undo."""
    if not guards.proven_healthy(service.key, span=service.startup / 2):
        wait = format_duration(service.startup / 2)
        return Refusal(
            "unproven", f"Shrinking needs {HEALTHY_OBSERVATIONS} healthy measurements over {wait}."
        )
    return _cooling(service, now, guards)


def may_disrupt(service: Service, now: float, guards: Guards) -> Refusal | None:
    if service.rolling_out:
        return Refusal("rollout", f"{service.name} is still rolling out.")
    return _cooling(service, now, guards)


def may_evict(service: Service, pod: Replica) -> Refusal | None:
    if pod.ready and service.ready - 1 < max(1, service.min_available):
        return Refusal("disruption-budget", f"{service.name} cannot spare a ready pod.")
    return None


def may_add_memory(service: Service, now: float, guards: Guards) -> Refusal | None:
    """A rollout whose pods run out of memory never finishes, so the cure must not wait for it."""
    return (_cooling if service.short_of_memory(now) else may_disrupt)(service, now, guards)


def already_decided(action: actions.Action, request: Request) -> Refusal | None:
    requeued = isinstance(action, actions.Queue) and request.state is RequestState.QUEUED
    if requeued or request.state is RequestState.ADMITTED:
        return Refusal("stale", f"{request.name} is already {request.state}.")
    return None


def may_dispatch(dag: Dag, name: str) -> Refusal | None:
    if not dag.accepted:
        return Refusal("dependency", f"{dag.name} has not been accepted.")
    if all(task.name != name for task in ready_tasks(dag)):
        return Refusal("dependency", f"Task {name} is not waiting with its dependencies done.")
    if running_tasks(dag) >= dag.concurrency:
        return Refusal("concurrency", f"{dag.name} already runs {dag.concurrency} tasks.")
    return None


def _cooling(service: Service, now: float, guards: Guards) -> Refusal | None:
    if left := guards.cooldown_left(service, now):
        return Refusal(
            "cooldown", f"{service.name} rests for another {format_duration(left)} after a change."
        )
    return None


def _room(snapshot: Snapshot, tenant: str, cpu: float) -> Refusal | None:
    room, cause = cpu_room(snapshot, tenant)
    if cpu > room + SLACK:
        return Refusal("capacity", f"It needs {cpu:g} more cores, and {cause} leaves {room:g}.")
    return None


def _scale(action: actions.Scale, service: Service, snapshot: Snapshot, guards: Guards) -> Refusal | None:
    if action.before != service.replicas or action.replicas == service.replicas:
        return Refusal("stale", f"{service.name} has {service.replicas} replicas now.")
    if not service.replicas:
        return Refusal("paused", f"Someone set {service.name} to zero replicas, so it stays there.")
    if action.replicas > service.replicas:
        most, cause = affordable_replicas(snapshot, service)
        return (
            Refusal("capacity", f"Growth stops at {most} pods: {cause}.") if action.replicas > most else None
        )
    if action.replicas < max(1, fewest := fewest_replicas(service)):
        return Refusal("bounds", f"{service.name} must keep at least {max(1, fewest)} pods.")
    usage = service.measured(snapshot.at)
    enough = min(service.max_replicas, ((usage and usage.demand) or 0.0) / service.pod_capacity)
    if action.replicas < enough - SLACK:
        return Refusal("present-load", f"The present load needs {enough:.1f} pods.")
    return may_shrink(service, snapshot.at, guards)


def _resize(action: actions.Resize, service: Service, snapshot: Snapshot, guards: Guards) -> Refusal | None:
    if (action.cpu_before, action.memory_before) != (service.cpu, service.memory):
        return Refusal("stale", f"{service.name} has another size now.")
    for what, now, wanted, bounds in (
        ("CPU", service.cpu, action.cpu, service.cpu_bounds),
        ("memory", service.memory, action.memory, service.memory_bounds),
    ):
        if wanted == now:
            continue
        if bounds is None or not min(now, bounds[0]) <= wanted <= max(now, bounds[1]):
            return Refusal("bounds", f"That {what} is outside the bounds of {service.name}.")
        if not now / MAX_RESIZE_FACTOR <= wanted <= now * MAX_RESIZE_FACTOR:
            return Refusal("bounds", f"One step may at most double or halve {what}.")
    shrinks = action.cpu < service.cpu or action.memory < service.memory
    only_adds_memory = action.cpu == service.cpu and action.memory > service.memory
    return (
        (may_add_memory if only_adds_memory else may_disrupt)(service, snapshot.at, guards)
        or (may_shrink(service, snapshot.at, guards) if shrinks else None)
        or _room(snapshot, service.tenant, (action.cpu - service.cpu) * service.replicas)
    )


def _restart(action: actions.Restart, service: Service, snapshot: Snapshot, guards: Guards) -> Refusal | None:
    if len(guards.recent_restarts(service.key, snapshot.at)) >= RESTART_LIMIT:
        return Refusal("bounds", f"{service.name} was restarted {RESTART_LIMIT} times within the hour.")
    return may_disrupt(service, snapshot.at, guards)


def _destination(
    name: str, pod: Service | WaitingPod, service: str | None, snapshot: Snapshot
) -> Refusal | None:
    node = snapshot.nodes.get(name)
    problem = misfit(node, pod.cpu, pod.memory, pod.constraints, service) if node else "does not exist"
    return Refusal("destination", f"Node {name} {problem}.") if problem else None


def _place(action: actions.Place, pod: WaitingPod, snapshot: Snapshot, guards: Guards) -> Refusal | None:
    return _destination(action.node, pod, pod.service, snapshot)


def _move(action: actions.Move, service: Service, snapshot: Snapshot, guards: Guards) -> Refusal | None:
    pod = next((pod for pod in service.pods if pod.name == action.pod), None)
    if pod is None or pod.node != action.source or action.node == action.source:
        return Refusal(
            "stale", f"{action.pod} is not there to be moved from {action.source} to {action.node}."
        )
    return (
        may_evict(service, pod)
        or may_disrupt(service, snapshot.at, guards)
        or _destination(action.node, service, service.name, snapshot)
    )


def _set_envelope(
    action: actions.SetEnvelope, envelope: Envelope, snapshot: Snapshot, guards: Guards
) -> Refusal | None:
    if action.before != envelope.cpu or action.cpu == envelope.cpu:
        return Refusal("stale", f"Envelope {envelope.name} has {envelope.cpu:g} cores now.")
    if action.cpu > envelope.cpu:
        within = action.cpu <= envelope.max_cpu + SLACK
        return None if within else Refusal("bounds", f"The provider has {envelope.max_cpu:g} cores at most.")
    least = max(envelope.min_cpu, envelope.committed_cpu * (1 + envelope.headroom))
    if action.cpu < least - SLACK:
        return Refusal(
            "capacity", f"Reservations, admitted load, allocations and headroom need {least:g} cores."
        )
    if not guards.proven_healthy(envelope.key):
        return Refusal("unproven", f"Shrinking needs {HEALTHY_OBSERVATIONS} healthy measurements.")
    return None


def _decide_request(
    action: actions.Action, request: Request, snapshot: Snapshot, guards: Guards
) -> Refusal | None:
    if refusal := already_decided(action, request):
        return refusal
    return _room(snapshot, request.tenant, request.cpu) if isinstance(action, actions.Admit) else None


def _mark_runnable(
    action: actions.MarkRunnable, dag: Dag, snapshot: Snapshot, guards: Guards
) -> Refusal | None:
    if refusal := may_dispatch(dag, action.task):
        return refusal
    if dag.expired(snapshot.at):
        return Refusal("deadline", f"{dag.name} is past its deadline or its greatest age.")
    return None


RULES: dict[type[actions.BaseAction], Callable[[Any, Any, Snapshot, Guards], Refusal | None]] = {
    actions.Scale: _scale,
    actions.Resize: _resize,
    actions.Restart: _restart,
    actions.Place: _place,
    actions.Move: _move,
    actions.SetEnvelope: _set_envelope,
    actions.Admit: _decide_request,
    actions.Queue: _decide_request,
    actions.Reject: _decide_request,
    actions.MarkRunnable: _mark_runnable,
}
