"""What `kubectl get -o json` prints, as the roles see it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec

from controlplane.adapters.kubernetes.annotations import Settings, mode_of, read_settings
from controlplane.adapters.kubernetes.nodes import as_node
from controlplane.adapters.kubernetes.objects import Deployment, Machine, Pod, Scaler
from controlplane.adapters.kubernetes.pods import (
    as_replica,
    deployment_of,
    is_active,
    oom_kills,
    requested,
    steady,
)
from controlplane.adapters.kubernetes.protection import why_protected
from controlplane.contracts.entities import FULL_POD, Mode, Node, Service, Usage

_KINDS = ("Deployment", "Pod", "HorizontalPodAutoscaler", "Node")  # in the order of the fields below


class Listing(NamedTuple):
    deployments: list[Deployment]
    pods: list[Pod]
    hpas: list[Scaler]
    machines: list[Machine]

    def nodes(self) -> Iterator[Node]:
        for machine in self.machines:
            residents = [pod for pod in self.pods if pod.spec.node_name == machine.metadata.name]
            yield as_node(machine, residents, {}, None, sees_all_pods=False)

    def services(self, usage: Mapping[str, Usage | None]) -> Iterator[Service]:
        return (self._service(one, usage.get(one.metadata.name)) for one in self.deployments)

    def _service(self, deployment: Deployment, usage: Usage | None) -> Service:
        meta, spec = deployment.metadata, deployment.spec.template.spec
        pods = [pod for pod in self.pods if is_active(pod) and deployment_of(pod) == deployment.key]
        mode = Mode.PROTECTED if why_protected(deployment) else mode_of(meta)
        try:
            settings = read_settings(meta)
        except ValueError:  # a bound that cannot be read must not pass for no bound
            settings, mode = Settings(), Mode.ADVISE
        replicas, memory = tuple(map(as_replica, pods)), requested(spec, "memory")
        resizable = settings.max_memory and memory and len(spec.containers) == 1
        return Service(
            name=meta.name,
            tenant=meta.namespace,
            mode=mode,
            version=meta.resource_version,
            replicas=deployment.spec.replicas,
            ready=sum(pod.ready for pod in replicas),
            max_replicas=max(deployment.spec.replicas, settings.max_replicas or 2 * deployment.spec.replicas),
            latency_slo=settings.latency_slo,
            unit="cores",
            pod_capacity=FULL_POD * (steady(spec, "cpu") or 1.0),
            usage=usage,
            cpu=requested(spec, "cpu"),
            memory=memory,
            memory_limit=steady(spec, "memory", "limits") or None,
            memory_bounds=(memory, settings.max_memory or memory) if resizable else None,
            oom=max(
                (kill for pod in pods for _, kill in oom_kills(pod)), key=lambda kill: kill.at, default=None
            ),
            pods=replicas,
            rolling_out=deployment.status.updated_replicas < deployment.status.replicas,
            scaler=next(
                (f"HPA {hpa.metadata.name}" for hpa in self.hpas if hpa.target == deployment.key), None
            ),
        )


def read_listing(text: str) -> Listing | None:
    """None for an error message, or anything else that is no list."""
    try:
        items = msgspec.json.decode(text)["items"]
        kinds = ([item for item in items if item["kind"] == kind] for kind in _KINDS)
        return msgspec.convert(list(kinds), Listing)
    except msgspec.DecodeError, LookupError, TypeError:
        return None
