"""What one namespace offers to the gateway. One in which nothing has opted in offers nothing."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from controlplane.adapters.kubernetes.annotations import MODE, OPERATION, PREFIX
from controlplane.adapters.kubernetes.gated.jobs import Work, dags
from controlplane.adapters.kubernetes.gated.marks import GATE, NODE, QUOTA_SETTINGS, guarded_mode, settings_of
from controlplane.adapters.kubernetes.objects import Deployment, Machine, Pod, Quota
from controlplane.adapters.kubernetes.placement import constraints
from controlplane.adapters.kubernetes.pods import (
    deployment_of,
    has_ended,
    is_active,
    is_unschedulable,
    requested,
    seconds,
)
from controlplane.adapters.kubernetes.quantity import amount
from controlplane.contracts.entities import Envelope, Mode, Tenant, WaitingPod
from controlplane.contracts.gateway import Resource

CPU_KEYS = ("requests.cpu", "cpu")  # a quota may say it either way


@dataclass
class Namespace:
    """Each table is by name."""

    name: str
    works: dict[str, Work] = field(default_factory=dict)
    pods: dict[str, Pod] = field(default_factory=dict)
    quotas: dict[str, Quota] = field(default_factory=dict)
    deployments: dict[str, Deployment] = field(default_factory=dict)

    def resources(self, machines: Collection[Machine]) -> Iterator[Resource]:
        quotas = [quota for _, quota in sorted(self.quotas.items()) if _cpu_limit(quota) is not None]
        ours = next((quota for quota in quotas if MODE in quota.metadata.annotations), None)
        pods = [self._pod(pod, machines) for pod in self.pods.values() if _is_ours(pod)]
        works = [*(work.request for work in self.works.values() if work.request), *dags(self.works.values())]
        if not (ours or pods or works):
            return
        admitted = math.fsum(work.cpu for work in self.works.values() if work.holds_cpu)
        used = (amount(quota.status.used, key) - admitted for quota in quotas for key in CPU_KEYS)
        allocated = round(max([self._lasting_cpu(), *used]), 6)
        tenant = Tenant(
            name=self.name,
            envelope="/".join(ours.key) if ours else None,
            cpu_limit=min((_cpu_limit(quota) or 0.0 for quota in quotas if quota is not ours), default=None),
            allocated_cpu=allocated,
        )
        yield Resource.of(tenant, "0")  # it is never written, so it needs no revision
        if ours:
            yield self._envelope(ours, allocated, admitted)
        yield from works
        yield from pods

    def _lasting_cpu(self) -> float:
        """All but admitted Jobs. A Deployment counts with the pods that a quota is keeping from it."""
        held: dict[str | None, float] = defaultdict(float)
        for pod in self.pods.values():
            work, owner = self._work_of(pod), deployment_of(pod)
            if not has_ended(pod) and not (work and work.holds_cpu):
                held[owner[1] if owner else None] += requested(pod.spec, "cpu")
        for name, deployment in self.deployments.items():
            wanted = deployment.spec.replicas * requested(deployment.spec.template.spec, "cpu")
            held[name] = max(held[name], wanted)
        return math.fsum(held.values())

    def _envelope(self, quota: Quota, allocated: float, admitted: float) -> Resource:
        meta, cpu = quota.metadata, _cpu_limit(quota) or 0.0
        settings, problem = settings_of(meta, QUOTA_SETTINGS)
        if "max_cpu" not in settings:
            problem = problem or f"{meta.name} needs {PREFIX}max-cpu, the most that it may be raised to."
        elif settings.get("min_cpu", 0.0) > settings["max_cpu"]:
            problem = f"{PREFIX}min-cpu on {meta.name} is above max-cpu."
        envelope = Envelope(
            name="/".join(quota.key),
            tenant=self.name,
            mode=guarded_mode(meta),
            vetoes={"set-envelope": problem} if problem else {},
            cpu=cpu,
            min_cpu=settings.get("min_cpu", 0.0),
            max_cpu=settings.get("max_cpu", cpu),
            headroom=settings.get("headroom", 0.1),
            allocated_cpu=allocated,
            admitted_cpu=admitted,
            # A rollout starts a pod before it stops one, so a quota with no room for that would stall it.
            reserved_cpu=max(map(_one_more_pod, self.deployments.values()), default=0.0),
        )
        return Resource.of(envelope, meta.resource_version, operation=meta.annotations.get(OPERATION))

    def _pod(self, pod: Pod, machines: Collection[Machine]) -> Resource:
        meta, work, owner = pod.metadata, self._work_of(pod), deployment_of(pod)
        gates = [gate.name for gate in pod.spec.scheduling_gates]
        others = [gate for gate in gates if gate != GATE]
        deciding = self.deployments.get(owner[1]) if owner else work.job if work else pod
        waiting = WaitingPod(
            name="/".join(pod.key),
            tenant=meta.namespace,
            mode=guarded_mode(deciding.metadata, pod) if deciding else Mode.ADVISE,
            vetoes={"place": f"It also waits behind the gate {others[0]}."} if others else {},
            service="/".join(owner) if owner else None,
            request=work.name if work else None,
            cpu=requested(pod.spec, "cpu"),
            memory=requested(pod.spec, "memory"),
            constraints=constraints(pod.spec, meta.labels, machines if GATE in gates else ()),
            since=seconds(meta.creation_timestamp),
        )
        node = None if GATE in gates else pod.spec.node_name or meta.annotations[NODE]
        return Resource.of(
            waiting, meta.resource_version, operation=meta.annotations.get(OPERATION), node=node
        )

    def _work_of(self, pod: Pod) -> Work | None:
        return next(
            (self.works.get(one.name) for one in pod.metadata.owner_references if one.kind == "Job"), None
        )


def _cpu_limit(quota: Quota) -> float | None:
    """None for a quota that does not bound the CPU of the whole namespace."""
    spec = quota.spec
    limits = [amount(spec.hard, key) for key in CPU_KEYS if key in spec.hard]
    return None if spec.scopes or spec.scope_selector is not None else min(limits, default=None)


def _is_ours(pod: Pod) -> bool:
    """A placed pod stays listed, so that its room is held until the controller sees it on its node."""
    gated = any(gate.name == GATE for gate in pod.spec.scheduling_gates)
    return is_active(pod) and (gated or (NODE in pod.metadata.annotations and not is_unschedulable(pod)))


def _one_more_pod(deployment: Deployment) -> float:
    spec = deployment.spec
    return requested(spec.template.spec, "cpu") if spec.replicas and spec.strategy.rolling_update else 0.0
