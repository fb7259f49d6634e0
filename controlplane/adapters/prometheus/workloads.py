"""A namespace's workloads, and what cAdvisor and kube-state-metrics recorded about each.

Every query takes the maximum for each pod or container before it adds anything up, because two scrape
jobs often record the same thing.
"""

from dataclasses import dataclass

import numpy as np

from controlplane.adapters.prometheus.client import any_of, escape_regex, quote
from controlplane.adapters.prometheus.window import Window
from controlplane.contracts.trace import Series

CPU = "container_cpu_usage_seconds_total"
REQUEST_COUNTERS = {
    "http_requests_total": "",
    "http_server_requests_seconds_count": "",
    "http_server_request_duration_seconds_count": "",
    "http_request_duration_seconds_count": "",
    "istio_requests_total": ',reporter="destination"',
    "grpc_server_handled_total": "",
}
_REPLICAS = {
    "kube_deployment_status_replicas": "deployment",
    "kube_deployment_spec_replicas": "deployment",
    "kube_statefulset_status_replicas": "statefulset",
}
_CONTAINERS = 'container!="",container!="POD"'  # the others are totals of the pod, and its sandbox
_NEWEST_PODS = 50


@dataclass(frozen=True)
class Workload:
    namespace: str
    name: str
    pods: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def selector(self) -> str:
        return f"namespace={quote(self.namespace)},pod=~{any_of(self.pods or ['-'])}"

    def fill(self, query: str) -> str:
        """The placeholders stand inside the user's own quotes, so they get none."""
        values = {"$namespace": self.namespace, "$workload": self.name}
        for placeholder, value in (values | {"$pods": "|".join(map(escape_regex, self.pods))}).items():
            query = query.replace(placeholder, quote(value)[1:-1].replace("'", "").replace("`", ""))
        return query


def find_workloads(window: Window, namespace: str) -> dict[str, Workload]:
    def seen(metric: str, *labels: str) -> list[tuple[str, ...]]:
        history = f"count_over_time({metric}{{namespace={quote(namespace)}}}[{window.whole}])"
        answer = window.instant(f"count by ({','.join(labels)}) ({history})")
        return [tuple(one.labels.get(label, "") for label in labels) for one in answer.series]

    names = {name for metric, label in _REPLICAS.items() for (name,) in seen(metric, label) if name}
    deployments = {row[0]: row[1] for row in seen("kube_replicaset_owner", "replicaset", "owner_name")}
    owners = {}
    for pod, kind, owner in seen("kube_pod_owner", "pod", "owner_kind", "owner_name"):
        if kind == "ReplicaSet":
            owners[pod] = deployments.get(owner, owner.rpartition("-")[0])
        else:
            owners[pod] = owner if kind == "StatefulSet" else ""
    for (pod,) in seen(CPU, "pod"):
        # With no record of its owner, a pod is called name-ordinal or name-hash-suffix.
        stems = (pod.rsplit("-", parts)[0] for parts in (1, 2))
        owners.setdefault(pod, next((stem for stem in stems if stem in names), ""))
    pods: dict[str, list[str]] = {name: [] for name in sorted(names)}
    for pod, owner in sorted(owners.items()):
        pods.get(owner, []).append(pod)
    return {name: Workload(namespace, name, tuple(own)) for name, own in pods.items()}


def replicas(window: Window, workload: Workload) -> Series:
    sources = (
        f"max({metric}{{namespace={quote(workload.namespace)},{label}={quote(workload.name)}}})"
        for metric, label in _REPLICAS.items()
    )
    return window.on_steps(window.ranged(" or ".join(sources)))


def cpu_used(window: Window, workload: Workload) -> Series | None:
    """Cores, of all pods together."""
    selector = f"{CPU}{{{workload.selector},{_CONTAINERS}}}"
    if (interval := window.scrape_interval(selector)) is None:
        return None
    rate = window.rate(selector, interval, scrapes=3)  # cAdvisor sets its own, less regular timestamps
    return window.on_steps(window.ranged(f"sum(max by (pod, container) ({rate}))"))


def cpu_setting(window: Window, workload: Workload, setting: str) -> float | None:
    """The cores that a pod last had as its `requests` or `limits`."""
    selector = f'kube_pod_container_resource_{setting}{{{workload.selector},resource="cpu"}}'
    stride = max(window.steps * window.step / 200, 60)
    per_pod = f"quantile(0.5, sum by (pod) (max by (pod, container) ({selector})))"
    answer = window.instant(f"last_over_time({per_pod}[{window.whole}:{stride:.0f}s])")
    return next((one.last for one in answer.series if one.last > 0), None)


def request_query(window: Window, workload: Workload) -> tuple[str, str] | None:
    """The first of the usual request counters that these pods have, and the query for its rate."""
    for metric, extra in REQUEST_COUNTERS.items():
        selector = f"{metric}{{{workload.selector}{extra}}}"
        if interval := window.scrape_interval(selector):
            return (
                metric,
                f"sum(max by (pod) (sum by (pod, job) ({window.rate(selector, interval, scrapes=2)})))",
            )
    return None


def startup_times(window: Window, workload: Workload) -> Series:
    """From creation to readiness, for the newest pods that were created within the window."""
    whole = window.whole
    born = window.by_label(
        f"min by (pod) (min_over_time(kube_pod_created{{{workload.selector}}}[{whole}]))", "pod"
    )
    newest = sorted((pod for pod in born if born[pod] >= window.start), key=born.__getitem__)[-_NEWEST_PODS:]
    selector = Workload(workload.namespace, workload.name, tuple(newest)).selector
    ready = window.by_label(
        f"min by (pod) (min_over_time(kube_pod_status_ready_time{{{selector}}}[{whole}]))", "pod"
    )
    condition = f'kube_pod_status_ready{{{selector},condition="true"}}'
    if not ready and (interval := window.scrape_interval(condition)):
        # A pod became ready at some moment in the interval before the first scrape that says so.
        first = (
            f"min_over_time((timestamp({condition}) and {condition} == 1)[{whole}:{max(interval, 15):.0f}s])"
        )
        ready = window.by_label(f"min by (pod) ({first}) - {interval / 2}", "pod")
    return np.array([max(ready[pod] - born[pod], 0) for pod in ready if pod in born])
