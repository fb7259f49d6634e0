"""A namespace behind `exec_shell`, as a backend. Its only commands are `kubectl get` and `kubectl patch`."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

import msgspec

from controlplane.adapters.kubernetes.annotations import FENCE, OPERATION
from controlplane.adapters.kubernetes.objects import Deployment
from controlplane.adapters.kubernetes.patches import judge_patch, restarted
from controlplane.adapters.kubernetes.quantity import amount, spell
from controlplane.contracts.actions import Action, Resize, Restart, Scale
from controlplane.contracts.backend import Finding, Operation, Proof, Receipt, Reply
from controlplane.contracts.entities import Entity, Kind, Tenant, Usage
from controlplane.contracts.snapshot import Snapshot, World
from evaluation.environments.aiopslab.listing import Listing, read_listing
from evaluation.environments.aiopslab.protocol import Ask


class KubectlBackend:
    def __init__(self, ask: Ask, namespace: str) -> None:
        self._ask, self._namespace = ask, namespace
        self._listing = Listing([], [], [], [])
        self._world = World()
        self._shown: set[tuple[Kind, str]] = set()
        self._at = 0.0
        self._blind: str | None = "nothing has been read"

    def refresh(self) -> None:
        listing = read_listing(self._kubectl("get", "deployments,pods,hpa,nodes", "-o", "json"))
        self._blind = None if listing else "kubectl gave no list"
        self._listing = listing or self._listing

    def show(self, at: float, usage: Mapping[str, Usage | None], past: bool = False) -> None:
        """Of the past only the usage is known, so the troubles of the present are left out of it."""
        entities: list[Entity] = [Tenant(name=self._namespace, tenant=self._namespace)]
        for service in self._listing.services(usage):
            entities.append(
                msgspec.structs.replace(service, oom=None, ready=service.replicas) if past else service
            )
        entities += [] if past else self._listing.nodes()
        before, self._shown = self._shown, {(entity.kind, entity.name) for entity in entities}
        for kind, name in before - self._shown:
            self._world.remove(kind, name)
        for entity in entities:
            self._world.put(entity)
        self._at = at

    def observe(self) -> Snapshot:
        return self._world.snapshot(self._at, self._blind)

    def apply(self, operation: Operation) -> Receipt:
        if (spec := self._change(operation.proposal.action)) is None:
            return Receipt(Reply.REFUSED, "No allowed command does that.", float("inf"))
        return self._patch(operation, OPERATION, {"spec": spec})

    def verify(self, operation: Operation) -> Finding:
        text = self._kubectl("get", "deployment", operation.proposal.action.name, "-o", "json")
        try:
            meta = msgspec.json.decode(text, type=Deployment).metadata
        except msgspec.DecodeError:
            return Finding(Proof.UNREADABLE, text[:200])
        return judge_patch(meta, operation.id, operation.version)

    def fence(self, operation: Operation) -> Receipt:
        return self._patch(operation, FENCE, {})

    def _change(self, action: Action) -> dict[str, Any] | None:
        match action:
            case Scale():
                return {"replicas": action.replicas}
            case Restart():
                return restarted(self._at)
            case Resize() if action.cpu == action.cpu_before:
                deployment = next(
                    one for one in self._listing.deployments if one.metadata.name == action.name
                )
                (container,) = deployment.spec.template.spec.containers
                resources = {"requests": {"memory": spell("memory", action.memory)}}
                if limit := amount(container.resources.limits, "memory"):
                    resources["limits"] = {
                        "memory": spell("memory", limit * action.memory / action.memory_before)
                    }
                return {
                    "template": {"spec": {"containers": [{"name": container.name, "resources": resources}]}}
                }
        return None

    def _patch(self, operation: Operation, mark: str, change: dict[str, Any]) -> Receipt:
        patch = change | {
            "metadata": {"resourceVersion": operation.version, "annotations": {mark: operation.id}}
        }
        text = self._kubectl(
            "patch", "deployment", operation.proposal.action.name, "-p", json.dumps(patch)
        ).strip()
        if text.endswith(" patched"):
            return Receipt(Reply.ACCEPTED)
        refused = any(
            f"Error from server ({why})" in text for why in ("Conflict", "Forbidden", "Invalid", "NotFound")
        )
        return Receipt(Reply.REFUSED if refused else Reply.UNKNOWN, text[:200])

    def _kubectl(self, *words: str) -> str:
        return self._ask("exec_shell", shlex.join(["kubectl", "-n", self._namespace, *words]))
