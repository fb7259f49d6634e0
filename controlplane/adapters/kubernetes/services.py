"""A workload as the roles see it."""

import math
from collections.abc import Iterator, Mapping

from controlplane.adapters.kubernetes import limits, vetoes
from controlplane.adapters.kubernetes.adoption import own_minimum
from controlplane.adapters.kubernetes.annotations import Settings, mode_of
from controlplane.adapters.kubernetes.inventory import Inventory
from controlplane.adapters.kubernetes.load import unmetered
from controlplane.adapters.kubernetes.objects import Object, PodSpec
from controlplane.adapters.kubernetes.placement import constraints
from controlplane.adapters.kubernetes.pods import (
    as_replica,
    is_unschedulable,
    lasting,
    requested,
    resources_of,
    steady,
)
from controlplane.adapters.kubernetes.quantity import amount
from controlplane.adapters.kubernetes.workload import Workload
from controlplane.contracts.entities import USUAL_MAX_REPLICAS, Mode, Service

HPA_SYNC = 15.0  # an HPA takes up to this long to follow the floor that we set


def version_of(*objects: Object | None) -> str:
    """All that a write needs as its precondition, and that its check needs after a restart."""
    metas = (one.metadata for one in objects if one)
    return " ".join(f"{meta.name}/{meta.uid}/{meta.resource_version}" for meta in metas)


def as_service(
    workload: Workload,
    inventory: Inventory,
    allowed: Mapping[str, tuple[float, float]],
    hindrance: str | None,
    now: float,
) -> Service:
    """`allowed` is its namespace's quota, and `hindrance` is why we may not write there now."""
    deployment, spec, gauge = workload.deployment, workload.spec, workload.gauge
    settings, mode = workload.settings or Settings(), _mode(workload)
    fewest, most = _replica_bounds(workload, settings)
    notes = list(_notes(workload, settings))
    if allowed:
        # The validator knows CPU requests as the tenant's limit. The other quotas become a maximum.
        fitting, cause = limits.pods_that_fit(allowed, {**limits.pod_cost(spec), limits.CPU: 0.0})
        if workload.running + fitting < most:
            most = max(fewest, workload.running + int(fitting))
            notes.append(f"The namespace's quota of {cause} has room for {int(fitting)} more of its pods.")
    ruled_out: dict[str, str] = {}
    for verbs, reason in vetoes.vetoes(workload, inventory, now):
        ruled_out = dict.fromkeys(verbs, reason) | ruled_out
    if "scale" in ruled_out:
        notes.append(ruled_out["scale"])
    if hindrance and mode is Mode.CONTROL:
        ruled_out |= dict.fromkeys(vetoes.EVERYTHING, hindrance)
        notes.append(hindrance)
    template = deployment.spec.template
    return Service(
        name=workload.name,
        tenant=deployment.metadata.namespace,
        mode=mode,
        version=version_of(deployment, workload.net),
        vetoes=ruled_out,
        replicas=workload.replicas,
        ready=workload.ready,
        unschedulable=sum(map(is_unschedulable, workload.pods)),
        min_replicas=fewest,
        max_replicas=most,
        slo=settings.slo,
        latency_slo=settings.latency_slo,
        startup=settings.startup or workload.startups.usual + (HPA_SYNC if workload.net else 0.0),
        pod_capacity=gauge.capacity(settings, workload.full) or 1.0,  # without one, it has no usage
        unit=gauge.unit,
        timezone=settings.timezone,
        usage=gauge.usage,
        cpu=requested(spec, "cpu"),
        memory=requested(spec, "memory"),
        cpu_limit=_limit(spec, "cpu"),
        memory_limit=_limit(spec, "memory"),
        cpu_bounds=_size_bounds(workload, "cpu", settings.min_cpu, settings.max_cpu),
        memory_bounds=_size_bounds(workload, "memory", settings.min_memory, settings.max_memory),
        oom=workload.oom,
        pods=tuple(map(as_replica, workload.pods)),
        constraints=constraints(template.spec, template.metadata.labels, inventory.machines.items.values()),
        min_available=vetoes.min_available(workload),
        rolling_out=vetoes.is_rolling_out(workload),
        scaler=vetoes.other_scaler(workload, inventory),
        has_net=workload.net is not None,
        notes=tuple(notes),
    )


def _mode(workload: Workload) -> Mode:
    if workload.protected:
        return Mode.PROTECTED
    mode = mode_of(workload.deployment.metadata)
    return Mode.PAUSED if mode is Mode.CONTROL and not workload.running else mode


def _replica_bounds(workload: Workload, settings: Settings) -> tuple[int, int]:
    """Annotations first, then the HPA's own. We never go to zero: nothing would be left to measure."""
    hpa = workload.hpas[0] if workload.hpas else None
    most = settings.max_replicas or (
        hpa.spec.max_replicas
        if hpa
        else max(USUAL_MAX_REPLICAS, workload.replicas, settings.min_replicas or 0)
    )
    if workload.net:
        most = min(most, workload.net.spec.max_replicas)
    fewest = settings.min_replicas
    if fewest is None:
        fewest = own_minimum(hpa) if hpa else 1
    return max(1, min(fewest, most)), most


def _limit(spec: PodSpec, resource: str) -> float | None:
    """A pod has a limit only if all of it has."""
    limited = resource in spec.resources.limits or all(
        resource in one.resources.limits for one in lasting(spec)
    )
    return steady(spec, resource, "limits") if limited else None


def _size_bounds(
    workload: Workload, resource: str, least: float | None, most: float | None
) -> tuple[float, float] | None:
    """The annotations bound the one container that we size, and the roles think in whole pods."""
    own = amount(resources_of(workload.spec, workload.container).requests, resource)
    whole = requested(workload.spec, resource)
    if (least is None and most is None) or not own or whole > steady(workload.spec, resource):
        return None
    # An HPA's target is a share of the request. A smaller request moves its scale point, which lowers use per
    # pod, which calls for a smaller request again.
    if any(hpa.utilization(resource) for hpa in workload.hpas):
        least = None
        if resource == "cpu":
            return None
    least, most = least or min(own, most or math.inf), most or max(own, least or 0.0)
    return round(whole - own + least, 9), round(whole - own + most, 9)


def _notes(workload: Workload, settings: Settings) -> Iterator[str]:
    """Each is said only while it is true."""
    waiting = sum(map(is_unschedulable, workload.pods))
    manager = None if workload.hpas else vetoes.gitops_manager(workload, "replicas")
    floor, moved = vetoes.min_available(workload), workload.eviction
    remarks = (
        workload.protected and f"It is never changed, because {workload.protected}.",
        workload.settings and workload.invalid and f"Its last valid settings stay: {workload.invalid}.",
        settings.min_replicas == 0
        and "It keeps one pod: at zero, nothing would report the load that should wake it.",
        workload.gauge.note,
        workload.oom and vetoes.is_altered(workload) and vetoes.ALTERED,
        *(
            f"Container {name} has no CPU request, so its CPU is not counted."
            for name in unmetered(workload.spec)
        ),
        waiting and f"The cluster lacks capacity: {waiting} of its pods fit on no node.",
        0 < workload.running == floor
        and f"Its disruption budget keeps all {floor} pods, so a drain can evict none.",
        workload.running > workload.replicas and f"Its HPA holds {workload.running} pods, above our floor.",
        manager and f"{manager} manages its replica count, and may undo our changes.",
        workload.in_place_failed
        and f"Resizing in place failed ({workload.in_place_failed}), so rollouts are used.",
        moved
        and moved.landed
        and f"The last pod evicted from {moved.source} was replaced on {moved.landed}.",
    )
    return (remark for remark in remarks if isinstance(remark, str) and remark)
