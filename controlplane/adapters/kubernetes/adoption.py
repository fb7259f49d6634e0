"""Putting a workload's HPA under our steering, and giving it back.

All that `release` needs is saved on the HPA, in the same write that changes it. So it works with no database,
and either command can be run again after it was interrupted.
"""

import copy
from dataclasses import dataclass, field
from typing import Any

import msgspec

from controlplane.adapters.kubernetes import client as api
from controlplane.adapters.kubernetes.annotations import (
    ADOPTED,
    FENCE,
    MODE,
    OPERATION,
    Settings,
    mode_of,
    read_settings,
)
from controlplane.adapters.kubernetes.client import ApiError, Client
from controlplane.adapters.kubernetes.load import unmetered
from controlplane.adapters.kubernetes.objects import Deployment, Key, Meta, Part, Pod, PodSpec, Scaler
from controlplane.adapters.kubernetes.pods import deployment_of, steady
from controlplane.adapters.kubernetes.protection import why_protected
from controlplane.adapters.kubernetes.quantity import amount
from controlplane.contracts.entities import USUAL_MAX_REPLICAS, Mode
from controlplane.contracts.errors import InputError

Json = dict[str, Any]


class Saved(msgspec.Struct, frozen=True):
    spec: Json | None  # None: we made the HPA
    mode: str | None  # the Deployment's annotation
    format: int = 1


class Step(msgspec.Struct, frozen=True):
    says: str
    before: Json | None  # the HPA's spec, where the step changes it
    after: Json | None
    method: str
    path: str
    body: Any


@dataclass
class Plan:
    workload: str
    steps: list[Step] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _Listed(Part, frozen=True):
    items: list[Json] = []


class _Pods(Part, frozen=True):
    items: list[Pod] = []


def saved_on(hpa: Scaler) -> Saved | None:
    if ADOPTED not in hpa.metadata.annotations:
        return None
    try:
        saved = msgspec.json.decode(hpa.metadata.annotations[ADOPTED], type=Saved)
    except msgspec.DecodeError, RecursionError:
        saved = None
    if saved is None or saved.format != 1:
        raise InputError(
            f"the annotation {ADOPTED} on HPA {hpa.metadata.name} is not one that this version wrote"
        )
    return saved


def own_minimum(hpa: Scaler) -> int:
    """The fewest replicas that the HPA's owner wanted, before we began to move that field."""
    try:
        saved = saved_on(hpa)
        return int((saved.spec or {}).get("minReplicas", 1)) if saved else hpa.spec.min_replicas
    except ValueError, TypeError:
        return hpa.spec.min_replicas


def plan_adoption(client: Client, key: Key, utilization: int) -> Plan:
    (namespace, name), plan = key, Plan("/".join(key))
    deployment, hpas = client.find(api.DEPLOYMENTS.path(*key), Deployment), _scalers(client, api.HPAS, key)
    if deployment is None:
        raise InputError(f"there is no Deployment {name} in namespace {namespace}")
    settings = _check_adoptable(client, deployment, [hpa for hpa, _ in hpas])
    hpa, original = hpas[0] if hpas else (None, None)
    mode = deployment.metadata.annotations.get(MODE)
    if hpa is None or saved_on(hpa) is None:
        spec = _net(original, deployment, settings, _cpu_metric(client, deployment, utilization))
        mark = {ADOPTED: msgspec.json.encode(Saved(original, mode)).decode()}
        if hpa is None:
            body = {"metadata": {"name": name, "annotations": mark}, "spec": spec}
            plan.steps.append(Step(f"Create HPA {name}", None, spec, "POST", api.HPAS.path(namespace), body))
        else:
            says = f"Save the spec of HPA {hpa.metadata.name} on it, and make it the safety net"
            plan.steps.append(_rewrite(says, hpa, original, spec, hpa.metadata.annotations | mark))
            if managers := hpa.metadata.managers("min_replicas"):
                plan.warnings.append(f"If {managers[0]} applies this HPA again, it undoes the adoption.")
    if mode != "control":
        plan.steps.append(_set_mode(deployment, "control"))
    return plan


def plan_release(client: Client, key: Key) -> Plan:
    plan, deployment = Plan("/".join(key)), client.find(api.DEPLOYMENTS.path(*key), Deployment)
    adopted = [
        (hpa, spec, saved) for hpa, spec in _scalers(client, api.HPAS, key) if (saved := saved_on(hpa))
    ]
    if deployment is None and not adopted:
        raise InputError(f"there is no Deployment {key[1]} in namespace {key[0]}")
    for hpa, spec, saved in adopted:
        meta = hpa.metadata
        if deployment and _mode_must_return(deployment.metadata, saved.mode):
            plan.steps.append(_set_mode(deployment, saved.mode))  # first, so that steering stops
        if saved.spec is None:
            only_this = {"preconditions": {"uid": meta.uid}}
            says = f"Delete HPA {meta.name}, which adopt made"
            plan.steps.append(Step(says, spec, None, "DELETE", api.HPAS.path(*hpa.key), only_this))
        else:
            kept = {
                name: text
                for name, text in meta.annotations.items()
                if name not in (ADOPTED, OPERATION, FENCE)
            }
            restore = _rewrite(f"Restore HPA {meta.name}", hpa, spec, saved.spec, kept)
            del restore.body[1]  # whatever floor we have set since the plan was made, it goes
            plan.steps.append(restore)
    return plan


def carry_out(client: Client, plan: Plan) -> None:
    for step in plan.steps:
        kind = (
            api.JSON_PATCH
            if isinstance(step.body, list)
            else api.MERGE
            if step.method == "PATCH"
            else api.JSON
        )
        try:
            client.send(step.method, step.path, step.body, Part, kind)
        except ApiError as error:
            outcome = "was refused" if error.refused else "may or may not have been done"
            raise InputError(f"'{step.says}' {outcome}: {error}. Run the command again to go on") from None


def _mode_must_return(meta: Meta, saved: str | None) -> bool:
    """A pause that was set since is not turned back into control."""
    resumes = (
        mode_of(Meta(annotations={MODE: saved or ""})) is Mode.CONTROL and mode_of(meta) is not Mode.CONTROL
    )
    return meta.annotations.get(MODE) != saved and not resumes


def _scalers(client: Client, resource: api.Resource, key: Key) -> list[tuple[Scaler, Json]]:
    """Those that scale the Deployment, each with its whole spec."""
    listed = client.find(resource.path(key[0]), _Listed) or _Listed()
    scalers = ((msgspec.convert(item, Scaler), item["spec"]) for item in listed.items)
    return [(scaler, spec) for scaler, spec in scalers if scaler.target == key]


def _check_adoptable(client: Client, deployment: Deployment, hpas: list[Scaler]) -> Settings:
    name = deployment.metadata.name
    if protected := why_protected(deployment):
        raise InputError(f"{name} is never changed, because {protected}")
    if len(hpas) > 1:
        raise InputError(f"{len(hpas)} HPAs scale {name}; keep one")
    for owner in hpas[0].metadata.owner_references if hpas else ():
        raise InputError(
            f"HPA {hpas[0].metadata.name} belongs to {owner.kind} {owner.name}, which would undo our changes"
        )
    if client.find(api.SCALED_OBJECTS.root, Part) is not None and _scalers(
        client, api.SCALED_OBJECTS, deployment.key
    ):
        raise InputError(f"KEDA scales {name}")
    try:
        settings = read_settings(deployment.metadata)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if mode_of(deployment.metadata) is Mode.PROTECTED:
        raise InputError(f"{name} is marked as protected")
    return settings


def _cpu_metric(client: Client, deployment: Deployment, utilization: int) -> Json:
    """An HPA goes blind if any container that it counts lacks a request, so a live pod is what we go by."""
    template = deployment.spec.template
    labels = ",".join(f"{key}={value}" for key, value in template.metadata.labels.items())
    pods = client.get(api.PODS.path(deployment.metadata.namespace), _Pods, labelSelector=labels).items
    spec: PodSpec = next((pod.spec for pod in pods if deployment_of(pod) == deployment.key), template.spec)
    if not steady(spec, "cpu"):
        raise InputError(
            f"{deployment.metadata.name} has no CPU request, so an HPA could not scale it without us"
        )
    source = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": utilization}}
    if not unmetered(spec):
        return {"type": "Resource", "resource": source}
    largest = max(spec.containers, key=lambda one: amount(one.resources.requests, "cpu"))
    return {"type": "ContainerResource", "containerResource": source | {"container": largest.name}}


def _net(original: Json | None, deployment: Deployment, settings: Settings, cpu: Json) -> Json:
    replicas, name = deployment.spec.replicas, deployment.metadata.name
    spec = copy.deepcopy(original) or {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "maxReplicas": settings.max_replicas or max(USUAL_MAX_REPLICAS, replicas),
    }
    # The floor starts at the present count, or the higher target would shrink the workload before we steer.
    spec["minReplicas"] = min(spec["maxReplicas"], max(replicas, spec.get("minReplicas", 1), 1))
    others = [
        one
        for one in spec.get("metrics", ())
        if (one.get("resource") or one.get("containerResource") or {}).get("name") != "cpu"
    ]
    return spec | {"metrics": [cpu, *others]}


def _rewrite(says: str, hpa: Scaler, before: Json | None, after: Json, annotations: dict[str, str]) -> Step:
    """The condition is the spec that was shown.

    A version would also move with every status that the HPA writes.
    """
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": hpa.metadata.uid},
        {"op": "test", "path": "/spec", "value": before},
        {"op": "replace", "path": "/spec", "value": after},
        {"op": "add", "path": "/metadata/annotations", "value": annotations},
    ]
    return Step(says, before, after, "PATCH", api.HPAS.path(*hpa.key), patch)


def _set_mode(deployment: Deployment, mode: str | None) -> Step:
    meta = deployment.metadata
    says = (
        f"Set {MODE}: {mode} on Deployment {meta.name}"
        if mode
        else f"Remove {MODE} from Deployment {meta.name}"
    )
    patch = {"metadata": {"uid": meta.uid, "annotations": {MODE: mode}}}
    return Step(says, None, None, "PATCH", api.DEPLOYMENTS.path(*deployment.key), patch)
