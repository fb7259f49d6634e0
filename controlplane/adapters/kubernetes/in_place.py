"""The rollout of an in-place resize: each pod is brought to the size in the annotation."""

from collections.abc import Iterator

from controlplane.adapters.kubernetes.client import PODS, STRATEGIC, ApiError, Client
from controlplane.adapters.kubernetes.objects import Named, Object, Part
from controlplane.adapters.kubernetes.pods import resources_of
from controlplane.adapters.kubernetes.quantity import amount, quantity
from controlplane.adapters.kubernetes.workload import Workload

PATIENCE = 120.0


class _Discovery(Part, frozen=True):
    resources: tuple[Named, ...] = ()


def is_supported(client: Client) -> bool:
    return Named(name="pods/resize") in client.get(PODS.root, _Discovery).resources


def resize_pods(client: Client, workload: Workload, now: float) -> Iterator[str]:
    """Send each pod that lacks the size one guarded patch, and yield what was done."""
    size, pods = workload.in_place, workload.unresized()
    if size is None:
        return
    wanted = {(pod.metadata.uid, size.request) for pod in pods}
    sent = workload.resize_sent = {key: at for key, at in workload.resize_sent.items() if key in wanted}
    for pod in pods:
        meta, key = pod.metadata, (pod.metadata.uid, size.request)
        if amount(resources_of(pod.spec, size.container).requests, "cpu") == quantity(size.request):
            sent.setdefault(key, now)
        if (
            pod.status.condition("PodResizePending").reason == "Infeasible"
            or now - sent.get(key, now) > PATIENCE
        ):
            workload.in_place_failed = f"{meta.name} was not given its new size"
            return
        if key in sent:
            continue
        sent[key] = now
        resources = {"requests": {"cpu": size.request}} | (
            {"limits": {"cpu": size.limit}} if size.limit else {}
        )
        patch = {
            "metadata": {"resourceVersion": meta.resource_version},
            "spec": {"containers": [{"name": size.container, "resources": resources}]},
        }
        try:
            client.send("PATCH", PODS.path(meta.namespace, meta.name, "resize"), patch, Object, STRATEGIC)
        except ApiError as error:
            if error.status in (404, 409, 429):  # certainly not applied, and the next tick has a newer pod
                del sent[key]
            elif error.refused:
                workload.in_place_failed = str(error)
            yield f"Resizing pod {meta.name} in place: {error}"
            return
        yield f"Pod {meta.name} was asked to take {size.request} of CPU in place."
