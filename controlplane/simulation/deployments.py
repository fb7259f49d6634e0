"""What the platform does for a service unasked: keep its pod count, roll it out, and restart what dies."""

import math

from controlplane.contracts.entities import Kind, OomKill
from controlplane.simulation.cluster import Cluster
from controlplane.simulation.state import Deployment, Pod

# Kubernetes' defaults.
SURGE = 0.25
EVICTION_DELAY = 300.0
FIRST_BACKOFF, LONGEST_BACKOFF = 10.0, 300.0


def add_pod(cluster: Cluster, service: str) -> Pod:
    deployment = cluster.state.deployments[service]
    pod = cluster.create_pod(service, cluster.services[service].tenant, deployment.cpu, deployment.memory)
    pod.service, pod.generation = service, deployment.generation
    crash = cluster.conditions.crashes.get(service)
    if crash and crash.persistent:
        sound_or_not = [
            other.broken for other in cluster.pods_of(service) if other.generation == pod.generation
        ]
        pod.broken = sum(sound_or_not) < crash.share * (len(sound_or_not) + 1)
    deployment.pods.append(pod.name)
    return pod


def change(cluster: Cluster, service: str, replicas: int, cpu: float, memory: float) -> None:
    deployment = cluster.state.deployments[service]
    more = replicas * cpu - deployment.replicas * deployment.cpu
    cluster.hold(cluster.service_cpu, cluster.services[service].tenant, more)
    deployment.generation += (cpu, memory) != (deployment.cpu, deployment.memory)
    deployment.replicas, deployment.cpu, deployment.memory = replicas, cpu, memory
    reconcile(cluster, service)


def reconcile(cluster: Cluster, service: str) -> None:
    """Old pods serve until new ones are ready. One gives way when a new one finds no room."""
    deployment = cluster.state.deployments[service]
    pods = sorted(cluster.pods_of(service), key=lambda pod: (not pod.ready, pod.node is None, pod.created_at))
    new = [pod for pod in pods if pod.generation == deployment.generation][: deployment.replicas]
    old = [pod for pod in pods if pod.generation != deployment.generation and pod.ready]
    old = old[: deployment.replicas - sum(pod.ready for pod in new)]
    stuck = any(pod.node is None and pod.created_at < cluster.now for pod in new)
    if stuck and len(old) + sum(pod.ready for pod in new) >= deployment.replicas:
        old = old[:-1]
    kept = {pod.name for pod in (*new, *old)}
    for pod in pods:
        if pod.name not in kept:
            cluster.delete_pod(pod)
    room = deployment.replicas + math.ceil(SURGE * deployment.replicas) - len(old)
    for _ in range(min(deployment.replicas, room) - len(new)):
        add_pod(cluster, service)
    cluster.touch(Kind.SERVICE, service)


def tend(cluster: Cluster, service: str) -> None:
    """Bring each pod of a service up to the present moment."""
    spec, deployment, conditions = (
        cluster.services[service],
        cluster.state.deployments[service],
        cluster.conditions,
    )
    now, down_since, pods = cluster.now, cluster.state.down_since, cluster.pods_of(service)
    if (service in conditions.crashes) != deployment.crashing:
        _break_or_mend(cluster, service, pods)
    needed = conditions.memory.get(
        service, 0.6 * spec.memory if spec.memory_used is None else spec.memory_used
    )
    leak = conditions.leaks.get(service, 0.0) * cluster.scenario.tick
    unsettled = False
    for pod in pods:
        unsettled |= pod.generation != deployment.generation
        if pod.node in down_since:
            pod.ready = False
            if now - down_since[pod.node] >= EVICTION_DELAY:
                cluster.delete_pod(pod)
        elif pod.node and now >= pod.ready_at:
            pod.leaked += leak
            pod.memory_used = needed + pod.leaked
            if pod.broken or pod.memory_used > pod.memory:
                _crash(pod, deployment, now, spec.startup)
            else:
                pod.ready, pod.crashes = True, 0
    if unsettled or len(deployment.pods) != deployment.replicas:
        reconcile(cluster, service)


def _break_or_mend(cluster: Cluster, service: str, pods: list[Pod]) -> None:
    crash = cluster.conditions.crashes.get(service)
    cluster.state.deployments[service].crashing = crash is not None
    for index, pod in enumerate(pods):
        pod.broken = crash is not None and index < crash.share * len(pods)


def _crash(pod: Pod, deployment: Deployment, now: float, startup: float) -> None:
    if pod.memory_used > pod.memory and (pod.generation == deployment.generation or not deployment.oom):
        deployment.oom = OomKill(at=now, memory=pod.memory)
    pause = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2 ** min(pod.crashes, 8))
    pod.ready, pod.ready_at = False, now + pause + startup
    pod.restarts += 1
    pod.crashes += 1
    pod.leaked = pod.memory_used = 0.0
