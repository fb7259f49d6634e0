"""A live cluster behind the control cycle. Each write is one guarded patch, or one eviction."""

from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from controlplane.adapters.kubernetes import client as api
from controlplane.adapters.kubernetes.annotations import FENCE, OPERATION
from controlplane.adapters.kubernetes.client import ApiError, Client
from controlplane.adapters.kubernetes.collector import Collector
from controlplane.adapters.kubernetes.lease import Leases
from controlplane.adapters.kubernetes.objects import Deployment, Object, Part, Pod, Scaler
from controlplane.adapters.kubernetes.patches import judge_patch, restarted
from controlplane.adapters.kubernetes.resizing import DeclinedError, check_rollout, resize_patch
from controlplane.adapters.kubernetes.workload import Eviction, Workload
from controlplane.contracts.actions import Move, Resize, Restart, Scale
from controlplane.contracts.backend import Finding, Operation, Proof, Receipt, Reply
from controlplane.contracts.entities import Kind, Mode
from controlplane.contracts.snapshot import Snapshot

# Seconds before the same kind of write is proposed again, by the status of its refusal.
BACKOFF = {0: 0.0, 404: 0.0, 409: 0.0, 429: 10.0}
LONG_BACKOFF = 60.0


class Target(NamedTuple):
    """The one object that an operation writes."""

    resource: api.Resource
    shape: type[Object]
    namespace: str
    name: str
    uid: str = ""
    version: str = ""  # a pod's is not journalled

    @property
    def path(self) -> str:
        return self.resource.path(self.namespace, self.name)


def target_of(operation: Operation) -> Target:
    action, namespace = operation.proposal.action, operation.proposal.tenant
    if isinstance(action, Move):
        return Target(api.PODS, Pod, namespace, action.pod)
    deployment, *net = (part.split("/") for part in operation.version.split())
    if net and isinstance(action, Scale):
        return Target(api.HPAS, Scaler, namespace, *net[0])
    return Target(api.DEPLOYMENTS, Deployment, namespace, *deployment)


class KubernetesBackend:
    def __init__(
        self, collector: Collector, reader: Client, writer: Client, leases: Leases, in_place: bool
    ) -> None:
        self.collector = collector
        self.applied: deque[Operation] = deque()  # verified, and not yet announced
        self._reader, self._writer, self._leases, self._in_place = reader, writer, leases, in_place
        self._snapshot = Snapshot(0.0, 0, "", {}, {})

    def observe(self) -> Snapshot:
        self._snapshot = self.collector.observe()
        return self._snapshot

    def apply(self, operation: Operation) -> Receipt:
        if hindrance := self._hindrance(operation):
            return Receipt(Reply.REFUSED, hindrance)
        workload, action = self._workload(operation), operation.proposal.action
        assert workload is not None  # it is under control
        try:
            if isinstance(action, Move):
                return self._evict(action, workload)
            return self._patch(
                target_of(operation), {OPERATION: operation.id}, self._change(operation, workload)
            )
        except DeclinedError as error:
            return Receipt(Reply.REFUSED, f"It was not sent, because {error}.", LONG_BACKOFF)

    def verify(self, operation: Operation) -> Finding:
        if operation.proposal.action.writes is not Kind.SERVICE:
            return Finding(Proof.UNREADABLE, "Only a run with the gateway can check this write.")
        target = target_of(operation)
        try:
            found = self._reader.find(target.path, target.shape)
        except ApiError as error:
            return Finding(Proof.UNREADABLE, str(error))
        if found:
            self._remember(found)
        finding = (
            _judge_eviction(operation, found)
            if target.shape is Pod
            else _judge_patch(operation, target, found)
        )
        if finding.proof is Proof.UNDECIDED and (hindrance := self._hindrance(operation)):
            # A fence would be refused now, and the journal would then wait twice as long before the next.
            return Finding(Proof.UNREADABLE, hindrance)
        if finding.proof is Proof.APPLIED:
            self.applied.append(operation)
            if isinstance(action := operation.proposal.action, Scale) and (
                workload := self._workload(operation)
            ):
                workload.wrote = action.replicas
        return finding

    def fence(self, operation: Operation) -> Receipt:
        if hindrance := self._hindrance(operation):
            return Receipt(Reply.REFUSED, hindrance)
        return self._patch(target_of(operation), {FENCE: operation.id}, {})

    def _workload(self, operation: Operation) -> Workload | None:
        namespace, _, name = operation.proposal.action.name.partition("/")
        return self.collector.workloads.get((namespace, name))

    def _hindrance(self, operation: Operation) -> str | None:
        """The validator has asked the same. This is the last place where a mistake can still be stopped."""
        service = self._snapshot.services.get(operation.proposal.action.name)
        if service is None or service.key != operation.proposal.target or service.mode is not Mode.CONTROL:
            return f"{operation.proposal.target} is not under control."
        return self._leases.hindrance(service.tenant)

    def _change(self, operation: Operation, workload: Workload) -> dict[str, Any]:
        match action := operation.proposal.action:
            case Scale():
                field = "minReplicas" if target_of(operation).shape is Scaler else "replicas"
                return {"spec": {field: action.replicas}}
            case Resize():
                return resize_patch(action, workload, self.collector, self._snapshot, self._in_place)
            case Restart():
                check_rollout(workload, workload.spec, self.collector, self._snapshot)
                return {"spec": restarted(self._snapshot.at)}
        raise DeclinedError(f"{action.verb} needs a gateway")

    def _patch(self, target: Target, mark: dict[str, str], change: dict[str, Any]) -> Receipt:
        meta = {"annotations": change.get("metadata", {}).get("annotations", {}) | mark}
        if target.version:
            meta |= {"uid": target.uid, "resourceVersion": target.version}
        try:
            written = self._writer.send(
                "PATCH", target.path, change | {"metadata": meta}, target.shape, api.STRATEGIC
            )
        except ApiError as error:
            return _after(error)
        self._remember(written)
        return Receipt(Reply.ACCEPTED)

    def _evict(self, action: Move, workload: Workload) -> Receipt:
        """Never a delete: only an eviction asks the disruption budget."""
        meta = next((pod.metadata for pod in workload.pods if pod.metadata.name == action.pod), None)
        if meta is None:
            return Receipt(Reply.REFUSED, f"{action.pod} is gone.")
        eviction = {
            **{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": meta.name}},
            "deleteOptions": {"preconditions": {"uid": meta.uid, "resourceVersion": meta.resource_version}},
        }
        earlier, known = workload.eviction, {pod.metadata.uid for pod in workload.pods}
        workload.eviction = Eviction(self._snapshot.at, action.source, known)
        try:
            self._writer.send("POST", api.PODS.path(meta.namespace, meta.name, "eviction"), eviction, Part)
        except ApiError as error:
            if error.refused:
                workload.eviction = earlier
            return _after(error)
        return Receipt(Reply.ACCEPTED)

    def _remember(self, fresh: Object) -> None:
        """So that the next observation counts our own write, however far the watch lags."""
        inventory = self.collector.inventory
        match fresh:
            case Deployment():
                inventory.deployments.offer(fresh)
            case Scaler():
                inventory.hpas.offer(fresh)
            case Pod():
                inventory.pods.offer(fresh)

    def announce(self) -> None:
        """Leave an Event on what we changed, for `kubectl describe`.

        The journal is the record, so one may be lost.
        """
        while self.applied:
            operation = self.applied.popleft()
            if (workload := self._workload(operation)) and not self._hindrance(operation):
                with suppress(ApiError):
                    path = api.EVENTS.path(operation.proposal.tenant)
                    self._writer.send("POST", path, _event(operation, workload.deployment), Part)


def _after(error: ApiError) -> Receipt:
    if not error.refused:
        return Receipt(Reply.UNKNOWN, str(error))
    return Receipt(Reply.REFUSED, str(error), max(error.retry_after, BACKOFF.get(error.status, LONG_BACKOFF)))


def _judge_patch(operation: Operation, target: Target, found: Object | None) -> Finding:
    if found is None or found.metadata.uid != target.uid:
        return Finding(Proof.NEVER, f"{target.name} has been deleted, so the write can have no effect.")
    return judge_patch(found.metadata, operation.id, target.version)


def _judge_eviction(operation: Operation, pod: Object | None) -> Finding:
    if pod is None or pod.metadata.deletion_timestamp:
        return Finding(Proof.APPLIED, "The pod is stopping, or has gone.")
    if pod.metadata.annotations.get(FENCE) == operation.id:
        return Finding(Proof.NEVER, "The pod still runs, at a version that the eviction does not name.")
    return Finding(Proof.UNDECIDED, "The pod still runs.")


def _event(operation: Operation, deployment: Deployment) -> dict[str, Any]:
    proposal, meta = operation.proposal, deployment.metadata
    now = datetime.now(UTC).isoformat(timespec="seconds")
    about = {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": meta.namespace, "name": meta.name}
    return {
        "metadata": {"name": f"{meta.name[:200].rstrip('.-')}.{operation.id}".lower()},
        "involvedObject": about | {"uid": meta.uid},
        **{"type": "Normal", "reason": proposal.action.verb.title(), "source": {"component": api.MANAGER}},
        "message": f"{proposal.action}. {proposal.reason}"[:1000],
        **{"firstTimestamp": now, "lastTimestamp": now, "count": 1},
    }
