"""A Resize as a change to one container, checked against all that could stop its pods from starting.

Changing the template replaces every pod. So a change of CPU alone is made in place where the cluster can, and
is kept in an annotation. Memory always goes by the template: a pod that dies while it starts needs it from
birth.
"""

import math
from typing import Any

import msgspec

from controlplane.adapters.kubernetes import limits
from controlplane.adapters.kubernetes.annotations import RESIZED, Settings
from controlplane.adapters.kubernetes.collector import Collector
from controlplane.adapters.kubernetes.objects import PodSpec, Resources
from controlplane.adapters.kubernetes.pods import requested, resources_of, with_resources
from controlplane.adapters.kubernetes.quantity import amount, spell
from controlplane.adapters.kubernetes.vetoes import share_of
from controlplane.adapters.kubernetes.workload import InPlace, Workload
from controlplane.contracts.actions import MIB, Resize
from controlplane.contracts.capacity import SLACK, misfit
from controlplane.contracts.snapshot import Snapshot


class DeclinedError(Exception):
    """The write is not sent."""


def resize_patch(
    action: Resize, workload: Workload, collector: Collector, snapshot: Snapshot, in_place: bool
) -> dict[str, Any]:
    """`in_place` says whether the cluster has that feature."""
    ranges = collector.inventory.limit_ranges_in[workload.deployment.metadata.namespace]
    name, settings = workload.container, workload.settings or Settings()
    before = resources_of(workload.spec, name)
    requests, ceilings = dict(before.requests), dict(before.limits)
    for resource, change, most, grain in (
        ("cpu", action.cpu - action.cpu_before, settings.max_cpu, 0.001),
        ("memory", action.memory - action.memory_before, settings.max_memory, MIB),
    ):
        if change:
            request, limit = amount(requests, resource), amount(ceilings, resource)
            requests[resource] = spell(resource, request + change)
            if limit:  # it keeps its ratio to the request, within the LimitRange and the owner's ceiling
                scaled = math.floor(limit * (request + change) / request / grain + SLACK) * grain
                capped = min(scaled, limits.highest_limit(ranges, resource), max(limit, most or 0.0))
                ceilings[resource] = spell(
                    resource, max(request + change, capped) if limit > request else request + change
                )
    after = Resources(requests=requests, limits=ceilings)
    spec = with_resources(workload.spec, name, after)
    if problem := limits.out_of_range(ranges, spec, name):
        raise DeclinedError(problem)

    in_place = in_place and action.memory == action.memory_before and _suits_in_place(workload, before, after)
    if in_place and _fits_in_place(workload, action.cpu - action.cpu_before, snapshot):
        _check_quota(workload, spec, 0, collector)
        written = resources_of(workload.deployment.spec.template.spec, name).requests["cpu"]
        size = InPlace(name, written, requests["cpu"], ceilings.get("cpu"))
        return {"metadata": {"annotations": {RESIZED: msgspec.json.encode(size).decode()}}}
    check_rollout(workload, spec, collector, snapshot)
    template = {"spec": {"containers": [{"name": name, "resources": msgspec.to_builtins(after)}]}}
    return {"metadata": {"annotations": {RESIZED: None}}, "spec": {"template": template}}


def check_rollout(workload: Workload, spec: PodSpec, collector: Collector, snapshot: Snapshot) -> None:
    """A rollout that cannot make its new pods would stop halfway, with fewer pods than before."""
    rolling = workload.deployment.spec.strategy.rolling_update
    surge = math.ceil(share_of(rolling.max_surge, workload.running)) if rolling else 0
    _check_quota(workload, spec, surge, collector)
    rules, size = (
        snapshot.services[workload.name].constraints,
        (requested(spec, "cpu"), requested(spec, "memory")),
    )
    if surge and snapshot.nodes and all(misfit(node, *size, rules, None) for node in snapshot.nodes.values()):
        raise DeclinedError("no node has room for the first new pod")


def _check_quota(workload: Workload, spec: PodSpec, surge: int, collector: Collector) -> None:
    old, new = limits.pod_cost(workload.spec), limits.pod_cost(spec)
    extra = {name: max(0.0, new[name] - old[name]) * workload.running + new[name] * surge for name in new}
    if problem := limits.over_quota(collector.allowances(workload.deployment.metadata.namespace), extra):
        raise DeclinedError(problem + (f", with the rollout's {surge} extra pods" if surge else ""))


def _suits_in_place(workload: Workload, before: Resources, after: Resources) -> bool:
    def guaranteed(size: Resources) -> bool:  # the API refuses a change of the pod's QoS class
        return amount(size.requests, "cpu") == amount(size.limits, "cpu")

    container = next(
        one for one in workload.deployment.spec.template.spec.containers if one.name == workload.container
    )
    restarts = any(
        one.resource_name == "cpu" and one.restart_policy != "NotRequired" for one in container.resize_policy
    )
    written = "cpu" in container.resources.requests
    return (
        written and not restarts and not workload.in_place_failed and guaranteed(before) == guaranteed(after)
    )


def _fits_in_place(workload: Workload, more: float, snapshot: Snapshot) -> bool:
    """The API server accepts any size. It is the kubelet that would leave the resize pending."""
    homes = [pod.spec.node_name for pod in workload.pods]
    nodes = (snapshot.nodes[name] for name in set(homes) if name in snapshot.nodes)
    return more <= 0 or all(
        node.allocated_cpu + more * homes.count(node.name) <= node.cpu + SLACK for node in nodes
    )
