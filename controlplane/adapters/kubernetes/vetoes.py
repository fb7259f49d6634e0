"""What the cluster rules out for a workload, and who else writes it.

The validator refuses with these words.
"""

import math
import re
from collections.abc import Iterator

from controlplane.adapters.kubernetes.annotations import RESIZED
from controlplane.adapters.kubernetes.inventory import Inventory
from controlplane.adapters.kubernetes.placement import why_pinned
from controlplane.adapters.kubernetes.pods import resources_of
from controlplane.adapters.kubernetes.quantity import amount
from controlplane.adapters.kubernetes.workload import MOST_UNDONE, Workload
from controlplane.contracts.durations import HOUR

EVERYTHING = ("scale", "resize", "restart", "move")
ROLLOUTS = ("resize", "restart")
GITOPS = re.compile(r"argocd.*|kustomize-controller|helm-controller|flux.*|fleet-?agent|configsync.*")
ALTERED = "Its pods do not get the size in its template, so a resize would make no progress."
Veto = tuple[tuple[str, ...], str]


def other_scaler(workload: Workload, inventory: Inventory) -> str | None:
    if scaled_objects := inventory.scaled_objects_of[workload.deployment.key]:
        return f"KEDA ScaledObject {scaled_objects[0].metadata.name}"
    if workload.hpas and not workload.net:
        return "HPA " + " and ".join(hpa.metadata.name for hpa in workload.hpas)
    return None


def gitops_manager(workload: Workload, spec_field: str) -> str | None:
    return next(filter(GITOPS.fullmatch, workload.deployment.metadata.managers(spec_field)), None)


def share_of(count: int | str, whole: int) -> float:
    """A field such as maxSurge holds a number or a percentage."""
    return count if isinstance(count, int) else int(count.removesuffix("%")) * whole / 100


def min_available(workload: Workload) -> int:
    """A percentage shrinks with the workload, so only a number is a floor. A budget never asks for growth."""
    floors = (one.spec.min_available for one in workload.budgets)
    return min(workload.running, max((floor for floor in floors if isinstance(floor, int)), default=0))


def vetoes(workload: Workload, inventory: Inventory, now: float) -> Iterator[Veto]:
    if workload.deployment.metadata.deletion_timestamp:
        yield EVERYTHING, "It is being deleted."
    if workload.settings is None:
        yield EVERYTHING, f"Nothing is changed until its annotations are valid: {workload.invalid}."
    if rival := workload.rival(now):
        fix = "Remove the count from its manifest, or have that tool ignore the field."
        yield ("scale",), f"{rival} undid {MOST_UNDONE} of our replica changes within the hour. {fix}"
    yield from _of_resizing(workload, inventory)
    yield from _of_rollouts(workload)
    yield from _of_moving(workload, now)


def _of_resizing(workload: Workload, inventory: Inventory) -> Iterator[Veto]:
    for vpa in inventory.vpas_of[workload.deployment.key]:
        if vpa.spec.update_policy.update_mode != "Off":
            yield ("resize",), f"VPA {vpa.metadata.name} sets its CPU and memory."
    if inventory.vpas.denied:
        yield ("resize",), "The cluster has VPAs that we may not read, and one of them might size it."
    if manager := gitops_manager(workload, "template"):
        yield (
            ("resize",),
            f"{manager} owns its pod template, and would undo a resize. Change the size in Git.",
        )
    if workload.spec.resources.requests or workload.spec.resources.limits:
        yield ("resize",), "Its resources are set for the pod as a whole, and we only resize containers."
    if workload.oom_container and workload.oom_container != workload.container:
        yield (
            ("resize",),
            f"Container {workload.oom_container} ran out of memory, and is not the one that we size.",
        )
    if is_altered(workload):  # after a kill, a restart would bring the same pods back as well
        yield ROLLOUTS if workload.oom else ("resize",), ALTERED


def is_altered(workload: Workload) -> bool:
    if not workload.pods or is_rolling_out(workload):
        return False
    asked = resources_of(workload.deployment.spec.template.spec, workload.container).requests
    got = resources_of(workload.pods[-1].spec, workload.container).requests
    ours = RESIZED in workload.deployment.metadata.annotations  # then we set their CPU ourselves
    compared = ["memory"] if ours else ["cpu", "memory"]
    return any(name in asked and amount(asked, name) != amount(got, name) for name in compared)


def _of_rollouts(workload: Workload) -> Iterator[Veto]:
    spec = workload.deployment.spec
    if spec.paused:
        yield ROLLOUTS, "Its rollouts are paused."
    rolling = spec.strategy.rolling_update
    down = math.floor(share_of(rolling.max_unavailable, spec.replicas)) if rolling else spec.replicas
    # A rollout ignores disruption budgets. It cannot harm pods that are down already.
    left, least = spec.replicas - down, _budgeted(workload)
    if left < min(workload.ready, max(1, least)):
        keeps = f"its disruption budget keeps {least}" if least else "it would serve nothing meanwhile"
        yield ROLLOUTS, f"Its strategy leaves {max(0, left)} pods ready during a rollout, and {keeps}."


def _budgeted(workload: Workload) -> int:
    replicas, least = workload.deployment.spec.replicas, min_available(workload)
    for spec in (one.spec for one in workload.budgets):
        if spec.max_unavailable is not None:
            least = max(least, replicas - math.ceil(share_of(spec.max_unavailable, replicas)))
        elif isinstance(spec.min_available, str):
            least = max(least, math.ceil(share_of(spec.min_available, replicas)))
    return least


def _of_moving(workload: Workload, now: float) -> Iterator[Veto]:
    if pinned := why_pinned(workload.deployment.spec.template):
        yield ("move",), f"It is not moved, because {pinned}."
    if len(workload.budgets) > 1:
        yield ("move",), "Several disruption budgets select its pods, so the API server evicts none of them."
    for budget in workload.budgets:
        if not budget.status.disruptions_allowed and workload.ready == len(workload.pods):
            yield ("move",), f"Disruption budget {budget.metadata.name} allows no eviction now."
    if (last := workload.eviction) and last.landed == last.source and now - last.at < HOUR:
        yield (
            ("move",),
            f"The scheduler put the last evicted pod back on {last.source}, so moves rest for an hour.",
        )


def is_rolling_out(workload: Workload) -> bool:
    deployment = workload.deployment
    status = deployment.status
    return (
        status.observed_generation < deployment.metadata.generation
        or status.updated_replicas < status.replicas
        or status.condition("Progressing").reason not in ("", "NewReplicaSetAvailable")
        or bool(workload.unresized())
    )
