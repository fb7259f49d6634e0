"""Each write is one merge patch: the change, the operation's id, and the version that it expects."""

import threading
from contextlib import AbstractContextManager
from typing import Any

import msgspec
from msgspec import Struct

from controlplane.adapters.kubernetes.annotations import FENCE, OPERATION
from controlplane.adapters.kubernetes.client import MERGE, ApiError, Client
from controlplane.adapters.kubernetes.gated.catalogue import Catalogue
from controlplane.adapters.kubernetes.gated.marks import ADMISSION, DISPATCHED, NODE, Job
from controlplane.adapters.kubernetes.gated.namespace import CPU_KEYS
from controlplane.adapters.kubernetes.objects import Object, Pod, Quota
from controlplane.adapters.kubernetes.patches import judge_patch
from controlplane.adapters.kubernetes.quantity import spell
from controlplane.adapters.kubernetes.watch import Watch
from controlplane.contracts.actions import Admit, MarkRunnable, Place, Queue, Reject, SetEnvelope
from controlplane.contracts.backend import Proof
from controlplane.contracts.entities import Kind
from controlplane.contracts.gateway import (
    LASTING_REFUSAL,
    GatewayAction,
    Listing,
    Resource,
    Result,
    State,
    UnavailableError,
)

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_STATES = {Proof.APPLIED: State.APPLIED, Proof.NEVER: State.REFUSED, Proof.UNDECIDED: State.OPEN}
_DECISIONS = {Admit: "admitted", Queue: "queued", Reject: "rejected"}


class Patch(Struct, frozen=True):
    kind: Kind
    path: str
    version: str
    proof: str  # the annotation that takes the operation's id
    annotations: dict[str, str]
    spec: dict[str, Any]


class ClusterBacking:
    def __init__(self, client: Client, namespace: str | None = None) -> None:
        self.catalogue = catalogue = Catalogue(client, namespace)
        self._client = client
        self._lock = threading.Lock()
        self._sources: dict[Kind, tuple[Watch[Any], type[Object]]] = {
            Kind.ENVELOPE: (catalogue.quotas, Quota),
            Kind.REQUEST: (catalogue.jobs, Job),
            Kind.POD: (catalogue.pods, Pod),
        }

    def exclusive(self) -> AbstractContextManager[object]:
        return self._lock

    def changes(self, cursor: str) -> Listing:
        return self.catalogue.changes(cursor)

    def read(self, kind: Kind, name: str) -> Resource | None:
        """A DAG is many objects, so it comes from the watch. Its write still has its Job's precondition."""
        known = self.catalogue.find(kind, name)
        if known is None or kind not in self._sources:
            return known
        return self.catalogue.find(kind, name) if self._fetch(kind, self._path(kind, name)) else None

    def plan(self, key: str, change: GatewayAction, resource: Resource) -> dict[str, Any]:
        kind, name, version, proof = change.writes, change.name, resource.revision, OPERATION
        annotations: dict[str, str] = {}
        spec: dict[str, Any] = {}
        match change:
            case MarkRunnable(task=task):
                namespace = name.partition("/")[0]
                kind, name, proof = Kind.REQUEST, f"{namespace}/{task}", DISPATCHED
                version = self.catalogue.job_version(namespace, task)
                if self.catalogue.find(Kind.DAG, change.name) != resource:  # that version was not checked
                    raise UnavailableError(f"{change.target} changed while it was read.")
            case SetEnvelope(cpu=cpu):
                hard = self._spec(kind, name).get("hard", {})
                spec = {"hard": {one: spell("cpu", cpu) for one in CPU_KEYS if one in hard}}
            case Place(node=node):
                annotations, spec = {NODE: node}, _steered_to(node, self._spec(kind, name))
            case _:
                annotations = {ADMISSION: _DECISIONS[type(change)]}
                spec = {"suspend": False} if isinstance(change, Admit) else {}
        plan: dict[str, Any] = msgspec.to_builtins(
            Patch(kind, self._path(kind, name), version, proof, annotations, spec)
        )
        return plan

    def carry_out(self, key: str, plan: dict[str, Any]) -> Result:
        patch = msgspec.convert(plan, Patch)
        try:
            self._send(patch, patch.annotations | {patch.proof: key}, patch.spec)
        except ApiError as error:
            if not error.refused:
                return Result(State.OPEN, str(error))
            return Result(State.REFUSED, str(error), 0.0 if error.status in (404, 409) else LASTING_REFUSAL)
        return Result(State.APPLIED, f"Patched {patch.path}.")

    def settle(self, key: str, plan: dict[str, Any], fence: bool) -> Result:
        patch = msgspec.convert(plan, Patch)
        found = self._fetch(patch.kind, patch.path)
        if found is None:
            return Result(State.REFUSED, f"{patch.path} is gone, and no effect of the write is left on it.")
        finding = judge_patch(found.metadata, key, patch.version, patch.proof)
        if finding.proof is not Proof.UNDECIDED or not fence:
            return Result(_STATES[finding.proof], finding.detail)
        try:
            self._send(patch, {FENCE: key}, {})
        except ApiError as error:
            return Result(State.OPEN, f"The fencing patch failed: {error}")
        return Result(State.REFUSED, f"{patch.path} was fenced, so the write can never land.")

    def _path(self, kind: Kind, name: str) -> str:
        namespace, _, name = name.partition("/")
        return self._sources[kind][0].resource.path(namespace, name)

    def _fetch(self, kind: Kind, path: str) -> Object | None:
        watch, shape = self._sources[kind]
        found: Object | None = self._find(path, shape)
        if found:
            watch.offer(found)
        return found

    def _spec(self, kind: Kind, name: str) -> dict[str, Any]:
        """As the cluster has it: a merge patch replaces whole lists, and must drop nothing from them."""
        spec: dict[str, Any] = (self._find(self._path(kind, name), dict) or {}).get("spec", {})
        return spec

    def _find(self, path: str, shape: type) -> Any:
        try:
            return self._client.find(path, shape)
        except ApiError as error:
            raise UnavailableError(f"The gateway cannot read {path}: {error}") from None

    def _send(self, patch: Patch, annotations: dict[str, str], spec: dict[str, Any]) -> None:
        watch, shape = self._sources[patch.kind]
        body = {"metadata": {"resourceVersion": patch.version, "annotations": annotations}, "spec": spec}
        watch.offer(self._client.send("PATCH", patch.path, body, shape, MERGE))


def _steered_to(node: str, spec: dict[str, Any]) -> dict[str, Any]:
    """A preference, not a demand: a pod tied to a node that fills up or lacks its volume never runs."""
    named = {"key": "metadata.name", "operator": "In", "values": [node]}
    own = spec.get("affinity", {}).get("nodeAffinity", {}).get(PREFERRED, [])
    wishes = [*own, {"weight": 100, "preference": {"matchFields": [named]}}]
    return {"schedulingGates": None, "affinity": {"nodeAffinity": {PREFERRED: wishes}}}
