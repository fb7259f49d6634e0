"""The simulated cluster as `kubectl get -o json` would print it."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from controlplane.adapters.kubernetes.annotations import MODE, PREFIX
from controlplane.adapters.kubernetes.quantity import spell
from controlplane.simulation.cluster import Cluster
from controlplane.simulation.state import Pod
from controlplane.simulation.view import CRASH_LOOP_AFTER

NAMESPACE = "stand-in"
Manifest = dict[str, Any]


class Manifests:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.versions: Counter[str] = Counter()
        self.annotations = {
            name: {
                MODE: str(spec.mode),
                f"{PREFIX}latency-slo": f"{spec.latency_slo}s",
                f"{PREFIX}max-memory": spell("memory", 4 * spec.memory),
            }
            for name, spec in cluster.services.items()
        }

    def of_kinds(self, kinds: Sequence[str]) -> list[Manifest]:
        cluster, wanted = self._cluster, {kind.removesuffix("s") for kind in kinds}
        return [
            *map(self.deployment, cluster.services if "deployment" in wanted else ()),
            *map(self._pod, cluster.state.pods.values() if "pod" in wanted else ()),
            *map(self._node, cluster.nodes if "node" in wanted else ()),
        ]

    def pod_name(self, pod: Pod) -> str:
        return f"{_replica_set(pod)}-{pod.name.rpartition('-p')[2]:0>5}"

    def deployment(self, name: str) -> Manifest:
        size, pods = self._cluster.state.deployments[name], self._cluster.pods_of(name)
        meta = {"resourceVersion": str(self.versions[name]), "annotations": self.annotations[name]}
        return {
            "kind": "Deployment",
            "metadata": {"name": name, "namespace": NAMESPACE, **meta},
            "spec": {"replicas": size.replicas, "template": {"spec": _containers(size.cpu, size.memory)}},
            "status": {
                "replicas": len(pods),
                "updatedReplicas": sum(pod.generation == size.generation for pod in pods),
            },
        }

    def _pod(self, pod: Pod) -> Manifest:
        status: Manifest = {"name": "app", "restartCount": pod.restarts}
        if pod.crashes >= CRASH_LOOP_AFTER:
            status["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
        kill = self._cluster.state.deployments[str(pod.service)].oom
        if kill and pod.restarts and kill.memory == pod.memory:
            ended = datetime.fromtimestamp(kill.at, UTC).isoformat()
            status["lastState"] = {"terminated": {"reason": "OOMKilled", "finishedAt": ended}}
        return {
            "kind": "Pod",
            "metadata": {
                "name": self.pod_name(pod),
                "namespace": NAMESPACE,
                "labels": {"pod-template-hash": _replica_set(pod).rpartition("-")[2]},
                "ownerReferences": [{"kind": "ReplicaSet", "name": _replica_set(pod)}],
            },
            "spec": {"nodeName": pod.node or "", **_containers(pod.cpu, pod.memory)},
            "status": {
                "phase": "Running" if pod.node else "Pending",
                "containerStatuses": [status],
                **_ready(pod.ready),
            },
        }

    def _node(self, name: str) -> Manifest:
        spec = self._cluster.nodes[name]
        status = {
            "allocatable": _amounts(spec.cpu, spec.memory),
            **_ready(name not in self._cluster.state.down_since),
        }
        return {"kind": "Node", "metadata": {"name": name}, "status": status}


def _replica_set(pod: Pod) -> str:
    return f"{pod.service}-{pod.generation:010d}"


def _amounts(cpu: float, memory: float) -> dict[str, str]:
    return {"cpu": spell("cpu", cpu), "memory": spell("memory", memory)}


def _containers(cpu: float, memory: float) -> Manifest:
    resources = {"requests": _amounts(cpu, memory), "limits": {"memory": spell("memory", memory)}}
    return {"containers": [{"name": "app", "resources": resources}]}


def _ready(ready: bool) -> Manifest:
    return {"conditions": [{"type": "Ready", "status": str(ready)}]}
