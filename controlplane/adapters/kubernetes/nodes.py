"""A Node as the roles see it."""

from collections.abc import Mapping, Sequence

from controlplane.adapters.kubernetes.objects import Key, Machine, Pod
from controlplane.adapters.kubernetes.placement import barring_taints
from controlplane.adapters.kubernetes.pods import deployment_of, requested
from controlplane.adapters.kubernetes.quantity import amount
from controlplane.contracts.entities import Node, Resident
from controlplane.contracts.samples import Sample

PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")


def as_node(
    machine: Machine,
    pods: Sequence[Pod],
    samples: Mapping[Key, Sample],
    measured: Sample | None,
    sees_all_pods: bool,
) -> Node:
    residents = tuple(_as_resident(pod, samples.get(pod.key)) for pod in pods)
    cpu, memory = sum(one.cpu for one in residents), sum(one.memory for one in residents)
    at, used = (measured.at, measured.containers.get("")) if measured else (None, None)
    if used and not sees_all_pods:  # other namespaces hold at least what they use
        cpu, memory = max(cpu, used.cpu), max(memory, used.memory or 0.0)
    return Node(
        name=machine.metadata.name,
        zone=machine.metadata.labels.get("topology.kubernetes.io/zone", ""),
        ready=machine.status.holds("Ready") and not machine.spec.unschedulable,
        cpu=amount(machine.status.allocatable, "cpu"),
        memory=amount(machine.status.allocatable, "memory"),
        allocated_cpu=cpu,
        allocated_memory=memory,
        labels=machine.metadata.labels,
        taints=tuple(barring_taints(machine)),
        residents=residents,
        measured_at=at,
        cpu_used=used.cpu if used else None,
        memory_used=used.memory if used else None,
        pressure=any(map(machine.status.holds, PRESSURES)),
    )


def _as_resident(pod: Pod, sample: Sample | None) -> Resident:
    owner = deployment_of(pod)
    return Resident(
        pod=pod.metadata.name,
        tenant=pod.metadata.namespace,
        service="/".join(owner) if owner else None,
        cpu=requested(pod.spec, "cpu"),
        memory=requested(pod.spec, "memory"),
        cpu_used=sum(use.cpu for use in sample.containers.values()) if sample else None,
    )
