"""The HPA as a rival on the same scenario. Like the real one it writes past our guards, up to the quota."""

import math

from controlplane.contracts.capacity import affordable_replicas
from controlplane.contracts.entities import Service
from controlplane.contracts.snapshot import Snapshot
from controlplane.policy.baselines.hpa import Hpa, HpaSpec, Reading
from controlplane.simulation import deployments
from controlplane.simulation.cluster import Cluster


class HpaRival:
    def __init__(self, cluster: Cluster, spec: HpaSpec) -> None:
        self._cluster = cluster
        self._hpas = {
            name: Hpa(spec._replace(min_replicas=service.min_replicas, max_replicas=service.max_replicas))
            for name, service in cluster.services.items()
        }

    def sync(self, snapshot: Snapshot, name: str) -> bool:
        """Returns whether it changed the service."""
        service, hpa = snapshot.services[name], self._hpas[name]
        wanted = hpa.sync(snapshot.at, service.replicas, _reading(service, hpa.spec, snapshot.at))
        wanted = min(wanted, affordable_replicas(snapshot, service)[0])
        if wanted != service.replicas:
            deployments.change(self._cluster, name, wanted, service.cpu, service.memory)
        return wanted != service.replicas


def _reading(service: Service, spec: HpaSpec, now: float) -> Reading:
    usage, load = service.usage, math.nan
    if usage and usage.at == now:
        if spec.by_rate and usage.demand is not None:
            load = usage.demand / service.pod_capacity
        elif usage.cpu is not None:
            load = usage.cpu * service.ready / service.cpu
    return Reading(load, service.ready, max(0, service.replicas - service.ready))
