"""A namespace's history as cAdvisor, kube-state-metrics and the services would record it."""

from dataclasses import dataclass

import numpy as np

from tests.support.prometheus import samples

END = 1_711_843_200
UNTIL = "2024-03-31T00:00Z"


@dataclass
class Planted:
    name: str
    hours: int
    scrape: int = 60
    pod_rps: float = 50
    cores: float = 0.5
    idle: float = 0.06
    startup: float = 100
    utilisation: float = 0.6  # at which its autoscaler aims
    counted: bool = True  # it has a request counter
    modern: bool = True  # kube-state-metrics records owners, and the moment of readiness
    cpu_follows_load: bool = True

    def __post_init__(self):
        self.random = np.random.default_rng(len(self.name))
        self.times = np.arange(END - self.hours * 3600, END + 1, self.scrape)
        wave = 1 + 0.6 * np.sin(2 * np.pi * self.times / min(86400, self.hours * 1200))
        self.load = np.rint(2 * self.pod_rps * wave * self.random.lognormal(0, 0.08, len(wave)))
        self.pods = np.ceil(2 * wave / self.utilisation).astype(int)

    def series(self):
        deployment = {"namespace": "shop", "deployment": self.name}
        yield samples("kube_deployment_status_replicas", deployment, self.times, self.pods)
        for slot in range(self.pods.max()):
            edges = np.flatnonzero(np.diff(np.r_[0, self.pods[:-1] > slot, 0]))
            for first, last in edges.reshape(-1, 2):
                yield from self._pod(f"{self.name}-7d9f8b6c5-{slot}x{first:03x}", first, last)

    def _pod(self, name, first, last):
        pod, times = {"namespace": "shop", "pod": name}, self.times[first : last + 1]
        rates = self.load[first:last] / self.pods[first:last]

        def counter(metric, labels, growth):
            total = np.r_[0, np.cumsum(growth * self.scrape)]
            return samples(metric, pod | labels, times, total)

        def constant(metric, labels, value):
            rare = times[:: 240 // self.scrape]
            return samples(metric, pod | labels, rare, np.full(len(rare), value))

        if self.counted:
            yield counter("http_requests_total", {}, rates)
        worked = rates if self.cpu_follows_load else self.random.uniform(0, self.pod_rps, len(rates))
        cpu = (
            worked * (0.8 * self.cores - self.idle) / self.pod_rps * self.random.lognormal(0, 0.1, len(rates))
        )
        cpu[:2] += 0.3 * self.cores  # warming up
        usage = "container_cpu_usage_seconds_total"
        yield counter(usage, {"container": "app", "job": "kubelet"}, cpu)
        yield counter(usage, {"container": "app", "job": "second-scraper"}, cpu)
        yield counter(usage, {"container": "proxy", "job": "kubelet"}, np.full(len(cpu), self.idle))
        yield counter(usage, {"job": "kubelet"}, cpu + self.idle)
        for container, share in (("app", 0.8), ("proxy", 0.2)):
            labels = {"container": container, "resource": "cpu"}
            yield constant("kube_pod_container_resource_requests", labels, share * self.cores)
        ready_at = times[0] - self.random.uniform(0, self.scrape)
        yield constant("kube_pod_created", {}, ready_at - self.startup)
        if self.modern:
            yield constant("kube_pod_status_ready_time", {}, ready_at)
            yield constant(
                "kube_pod_owner", {"owner_kind": "ReplicaSet", "owner_name": f"{self.name}-7d9f8b6c5"}, 1
            )
        else:
            early = np.r_[times[0] - self.scrape, times]
            yield samples("kube_pod_status_ready", pod | {"condition": "true"}, early, early > ready_at)


CHECKOUT = Planted("checkout", hours=14 * 24)
WASTEFUL = Planted(
    "checkout-api", 6, scrape=15, pod_rps=400, cores=2, startup=40, utilisation=0.3, modern=False
)
UNCOUNTED = Planted("worker", hours=6, scrape=30, counted=False, utilisation=0.4)
ERRATIC = Planted("reports", hours=6, cpu_follows_load=False)


def history():
    for workload in (CHECKOUT, WASTEFUL, UNCOUNTED, ERRATIC):
        yield from workload.series()
    times = CHECKOUT.times
    yield samples(
        "kube_deployment_status_replicas", {"namespace": "shop", "deployment": "bare"}, times[-9:], [1] * 9
    )
    yield samples("served_total", {}, times, 1e6 + np.r_[0, np.cumsum(60 * CHECKOUT.load[:-1])])
    yield samples("rps", {"site": 'a"b\\c.d'}, times, CHECKOUT.load)
    yield samples("rps", {"site": 'a"b\\cxd'}, times[-9:], [1] * 9)
    yield samples("spoiled", {}, times[-61:], [5] * 20 + [np.nan] * 4 + [np.inf] + [5] * 36)
