"""What a pod asks for, whose it is, and how it is doing."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from controlplane.adapters.kubernetes.objects import Container, Key, Pod, PodSpec, Resources
from controlplane.adapters.kubernetes.quantity import amount
from controlplane.contracts.entities import OomKill, Replica


def seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0.0


def deployment_of(pod: Pod) -> Key | None:
    """By ownership, never by labels: a Job's pods may carry the same ones."""
    suffix = f"-{pod.metadata.labels.get('pod-template-hash')}"
    for owner in pod.metadata.owner_references:
        if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
            return pod.metadata.namespace, owner.name.removesuffix(suffix)
    return None


def has_ended(pod: Pod) -> bool:
    return pod.status.phase in ("Succeeded", "Failed")


def is_active(pod: Pod) -> bool:
    return not has_ended(pod) and pod.metadata.deletion_timestamp is None


def lasting(spec: PodSpec) -> tuple[Container, ...]:
    """The containers that run for as long as the pod does, native sidecars included."""
    return spec.containers + tuple(one for one in spec.init_containers if one.restart_policy == "Always")


def steady(spec: PodSpec, resource: str, side: str = "requests") -> float:
    """What the running pod asks for. Utilisation is measured against this."""
    whole = amount(getattr(spec.resources, side), resource)
    return whole or sum(amount(getattr(one.resources, side), resource) for one in lasting(spec))


def requested(spec: PodSpec, resource: str, side: str = "requests") -> float:
    """What the scheduler and a quota count: the pod's hungriest moment, which may be an init step."""
    peak, sidecars = steady(spec, resource, side), 0.0
    for container in spec.init_containers:
        own = amount(getattr(container.resources, side), resource)
        peak = max(peak, sidecars + own)
        sidecars += own if container.restart_policy == "Always" else 0.0
    return peak + amount(spec.overhead, resource)


def with_resources(spec: PodSpec, name: str, resources: Resources) -> PodSpec:
    changed = (replace(one, resources=resources) if one.name == name else one for one in spec.containers)
    return replace(spec, containers=tuple(changed))


def resources_of(spec: PodSpec, name: str) -> Resources:
    return next((one.resources for one in spec.containers if one.name == name), Resources())


def is_unschedulable(pod: Pod) -> bool:
    return pod.status.condition("PodScheduled").reason == "Unschedulable"


def oom_kills(pod: Pod) -> Iterator[tuple[str, OomKill]]:
    """Each with the name of its container."""
    for status in (*pod.status.container_statuses, *pod.status.init_container_statuses):
        for ended in (status.state.terminated, status.last_state.terminated):
            if ended and ended.reason == "OOMKilled":
                yield (
                    status.name,
                    OomKill(at=seconds(ended.finished_at), memory=requested(pod.spec, "memory")),
                )


def as_replica(pod: Pod) -> Replica:
    statuses = pod.status.container_statuses
    return Replica(
        name=pod.metadata.name,
        node=pod.spec.node_name or None,
        ready=pod.status.holds("Ready"),
        started_at=seconds(pod.metadata.creation_timestamp),
        restarts=sum(one.restart_count for one in statuses),
        crash_looping=any(
            one.state.waiting and one.state.waiting.reason == "CrashLoopBackOff" for one in statuses
        ),
        version=pod.metadata.resource_version,
    )
