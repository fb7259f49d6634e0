"""How services answer their load during one tick. These figures are modelled, never measured.

A ready pod serves `pod_rps`, or less when it has too little CPU or its node is contended. Requests that
find no capacity wait in a bounded queue and are late. The rest of them fail.
"""

from collections.abc import Sequence
from typing import NamedTuple

from controlplane.contracts.entities import FULL_POD, Usage
from controlplane.simulation.cluster import Cluster
from controlplane.simulation.scenario import ServiceSpec
from controlplane.simulation.state import Pod

CONTENDED_ABOVE = 0.9  # of a node's CPU
CONTENTION_COST = 2.0  # pods run at half speed on a node that is asked for 140% of its CPU
BATCH_BUSY = 0.8  # of its request


class Served(NamedTuple):
    offered: float
    good: float
    late: float
    failed: float
    latency: float  # NaN when no pod served
    replicas: float
    ready: float
    service_cpu: float


def full_pod(spec: ServiceSpec, cpu: float) -> tuple[float, float]:
    """The requests a second that a pod of this size can serve, and the cores that it then uses."""
    wanted = spec.cpu_used or FULL_POD * spec.cpu
    return (spec.pod_rps, wanted) if cpu >= wanted else (spec.pod_rps * cpu / wanted, cpu)


def serve(cluster: Cluster, rates: Sequence[float]) -> list[Served]:
    """One row for each service."""
    for pod in cluster.state.pods.values():
        pod.cpu_used = BATCH_BUSY * pod.cpu if pod.request and pod.ready else 0.0
    serving = [[pod for pod in cluster.pods_of(name) if pod.ready] for name in cluster.services]
    work = list(zip(cluster.services.values(), serving, rates, strict=True))
    for spec, pods, rate in work:
        noise = cluster.conditions.noise.get(spec.name, 0.0)
        for pod in pods:
            rps, cpu = full_pod(spec, pod.cpu)
            pod.cpu_used = cpu * min(1.0, rate / len(pods) / rps) + noise
    speeds: dict[str | None, float] = {name: _share_node(cluster, name) for name in cluster.nodes}
    cluster.used_cpu = sum([pod.cpu_used for pod in cluster.state.pods.values()])
    return [_answer(cluster, spec, pods, rate, speeds) for spec, pods, rate in work]


def _share_node(cluster: Cluster, node: str) -> float:
    """Cut its pods' use down to what the node has, and return the speed at which they run."""
    pods, cpu = cluster.residents[node].values(), cluster.nodes[node].cpu
    asked = sum([pod.cpu_used for pod in pods])
    if asked > cpu:  # requests are guaranteed, so the cut falls on what is used above them
        excess = sum(max(0.0, pod.cpu_used - pod.cpu) for pod in pods)
        for pod in pods:
            if pod.cpu_used > pod.cpu:
                pod.cpu_used -= (pod.cpu_used - pod.cpu) * min(1.0, (asked - cpu) / excess)
    return 1 / (1 + CONTENTION_COST * max(0.0, asked / cpu - CONTENDED_ABOVE))


def _answer(
    cluster: Cluster, spec: ServiceSpec, pods: list[Pod], rate: float, speeds: dict[str | None, float]
) -> Served:
    deployment, tick = cluster.state.deployments[spec.name], cluster.scenario.tick
    capacity = used = memory = 0.0
    for pod in pods:
        capacity += full_pod(spec, pod.cpu)[0] * speeds[pod.node]
        used += pod.cpu_used
        memory = max(memory, pod.memory_used)
    offered = rate * tick
    late = min(deployment.backlog, capacity * tick)
    good = min(offered, capacity * tick - late)
    waiting = deployment.backlog - late + offered - good
    deployment.backlog = min(waiting, capacity * spec.queue)
    latency = float("nan")
    if capacity:
        strain = min(1.0, rate / capacity) ** 4
        latency = spec.latency + (spec.latency_slo - spec.latency) * strain + deployment.backlog / capacity
    unmeasured = cluster.conditions.unmeasured
    if None not in unmeasured and spec.name not in unmeasured:
        deployment.usage = Usage(
            at=cluster.now + tick,
            demand=rate,
            served_share=good / offered if offered else 1.0,
            latency=latency if pods else None,
            cpu=used / len(pods) if pods else None,
            memory=memory or None,
        )
    failed, allocated = waiting - deployment.backlog, deployment.replicas * deployment.cpu
    return Served(offered, good, late, failed, latency, deployment.replicas, len(pods), allocated)
