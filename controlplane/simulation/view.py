"""The simulated cluster as the controller may see it: symptoms, and never the faults behind them."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from controlplane.contracts.entities import (
    Constraints,
    Dag,
    Entity,
    Envelope,
    Kind,
    Mode,
    Node,
    Replica,
    Request,
    Resident,
    Service,
    Tenant,
    WaitingPod,
)
from controlplane.simulation.cluster import ENVELOPE, Cluster
from controlplane.simulation.serving import full_pod

CRASH_LOOP_AFTER = 2  # crashes in a row


def version(cluster: Cluster, kind: Kind, name: str) -> str:
    return str(cluster.state.versions.get(kind.key(name), 0))


def service(cluster: Cluster, name: str) -> Service:
    spec, deployment, pods = cluster.services[name], cluster.state.deployments[name], cluster.pods_of(name)
    now, ready, unschedulable, rolling_out = cluster.now, 0, 0, False
    for pod in pods:
        ready += pod.ready
        unschedulable += pod.node is None and pod.created_at < now
        rolling_out |= pod.generation != deployment.generation
    return Service(
        name=name,
        tenant=spec.tenant,
        mode=spec.mode,
        version=version(cluster, Kind.SERVICE, name),
        replicas=deployment.replicas,
        ready=ready,
        unschedulable=unschedulable,
        min_replicas=spec.min_replicas,
        max_replicas=spec.max_replicas,
        min_available=spec.min_available,
        slo=spec.slo / 100,
        latency_slo=spec.latency_slo,
        startup=spec.startup,
        pod_capacity=full_pod(spec, deployment.cpu)[0],
        usage=deployment.usage,
        cpu=deployment.cpu,
        memory=deployment.memory,
        cpu_limit=deployment.cpu,
        memory_limit=deployment.memory,
        cpu_bounds=spec.cpu_bounds,
        memory_bounds=spec.memory_bounds,
        oom=deployment.oom,
        pods=tuple(
            [
                Replica(
                    name=pod.name,
                    node=pod.node,
                    ready=pod.ready,
                    started_at=pod.started_at,
                    restarts=pod.restarts,
                    crash_looping=pod.crashes >= CRASH_LOOP_AFTER,
                )
                for pod in pods
            ]
        ),
        constraints=cluster.constraints[name],
        rolling_out=rolling_out,
    )


def node(cluster: Cluster, name: str) -> Node:
    spec, ready = cluster.nodes[name], name not in cluster.state.down_since
    measured = ready and cluster.state.measured_at == cluster.now
    cpu = memory = cpu_used = memory_used = 0.0
    residents = []
    for _, pod in sorted(cluster.residents[name].items()):  # so that a loaded state gives the same digest
        cpu += pod.cpu
        memory += pod.memory
        cpu_used += pod.cpu_used
        memory_used += pod.memory_used
        used = pod.cpu_used if measured else None
        residents.append(
            Resident(
                pod=pod.name,
                tenant=pod.tenant,
                service=pod.service,
                cpu=pod.cpu,
                memory=pod.memory,
                cpu_used=used,
            )
        )
    return Node(
        name=name,
        zone=spec.zone,
        ready=ready,
        cpu=spec.cpu,
        memory=spec.memory,
        allocated_cpu=cpu,
        allocated_memory=memory,
        labels=spec.labels,
        taints=spec.taints,
        residents=tuple(residents),
        measured_at=cluster.now if measured else None,
        cpu_used=cpu_used if measured else None,
        memory_used=memory_used if measured else None,
        pressure=name in cluster.conditions.ailing,
    )


def tenant(cluster: Cluster, name: str) -> Tenant:
    spec = cluster.tenants[name]
    return Tenant(
        name=name,
        tenant=name,
        weight=spec.weight,
        envelope=ENVELOPE,
        cpu_limit=spec.cpu_limit,
        reserved_cpu=spec.reserved_cpu,
        allocated_cpu=cluster.service_cpu[name] + cluster.batch_cpu[name],
        budget=spec.budget,
        cpu_price=cluster.price,
    )


def envelope(cluster: Cluster, name: str) -> Envelope:
    provider, services, batch = cluster.scenario.provider, cluster.service_cpu, cluster.batch_cpu
    unused = (spec.reserved_cpu - services[spec.name] - batch[spec.name] for spec in cluster.reserving)
    return Envelope(
        name=name,
        mode=Mode.CONTROL,
        version=version(cluster, Kind.ENVELOPE, name),
        cpu=cluster.state.envelope,
        min_cpu=provider.min_cpu,
        max_cpu=cluster.max_cpu,
        headroom=provider.headroom,
        allocated_cpu=math.fsum(services.values()),
        admitted_cpu=math.fsum(batch.values()),
        reserved_cpu=math.fsum(cpu for cpu in unused if cpu > 0),
        measured_at=cluster.state.measured_at,
    )


def request(cluster: Cluster, name: str) -> Request | None:
    job = cluster.state.jobs.get(name)
    return replace(job.request, version=version(cluster, Kind.REQUEST, name)) if job else None


def dag(cluster: Cluster, name: str) -> Dag | None:
    found = cluster.state.dags.get(name)
    return replace(found, version=version(cluster, Kind.DAG, name)) if found else None


def waiting_pod(cluster: Cluster, name: str) -> WaitingPod | None:
    pod = cluster.state.pods.get(name)
    if pod is None or pod.node:
        return None
    return WaitingPod(
        name=name,
        tenant=pod.tenant,
        mode=Mode.CONTROL,
        version=version(cluster, Kind.POD, name),
        service=pod.service,
        request=pod.request,
        cpu=pod.cpu,
        memory=pod.memory,
        constraints=cluster.constraints[pod.service] if pod.service else Constraints(),
        since=pod.created_at,
    )


VIEWS: dict[Kind, Callable[[Cluster, str], Entity | None]] = {
    Kind.SERVICE: service,
    Kind.NODE: node,
    Kind.TENANT: tenant,
    Kind.ENVELOPE: envelope,
    Kind.REQUEST: request,
    Kind.DAG: dag,
    Kind.POD: waiting_pod,
}
