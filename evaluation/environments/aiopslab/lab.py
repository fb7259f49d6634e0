"""A simulated application that answers AIOpsLab's calls. It shows symptoms, and never the fault behind them.

`exec_shell` runs nothing: it understands `kubectl get ... -o json` and `kubectl patch deployment`.
"""

import json
import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from controlplane.adapters.aiopslab.exports import METRIC_COLUMNS
from controlplane.adapters.kubernetes.quantity import quantity
from controlplane.contracts.capacity import misfit
from controlplane.contracts.durations import MINUTE
from controlplane.contracts.errors import InputError
from controlplane.simulation import deployments, view
from controlplane.simulation.scenario import Scenario
from controlplane.simulation.serving import Served
from controlplane.simulation.simulator import Simulator
from evaluation.environments.aiopslab.manifests import NAMESPACE, Manifests

SPANS_A_TICK = 4
SPAN_HEADER = (
    "trace_id span_id parent_span service_name operation_name start_time duration has_error response"
)
Row = Sequence[Any]


class Lab:
    def __init__(self, scenario: Scenario) -> None:
        self.simulator = Simulator(scenario)
        self._cluster = self.simulator.cluster
        self._manifests = Manifests(self._cluster)
        self._metrics: dict[str, list[Row]] = defaultdict(list)
        self._spans: list[Row] = []
        self._cpu_seconds: dict[tuple[str, int], float] = defaultdict(float)  # a restart begins again at 0
        self._files: dict[str, str] = {}

    def pass_time(self, seconds: float) -> None:
        for _ in range(round(seconds / self.simulator.scenario.tick)):
            self._schedule()
            served = self.simulator.advance()
            self._sample_pods()
            for name, outcome in zip(self._cluster.services, served, strict=True):
                self._sample_spans(name, outcome)

    def get_logs(self, namespace: str, service: str) -> str:
        return "The simulated pods write no logs."

    def get_metrics(self, namespace: str, duration: int = 5) -> str:
        since, folder = self._since(namespace, duration), f"metrics_output/metric_{self.simulator.now:.0f}"
        names = {kpi: f"kpi_{kpi}.csv" for kpi in self._metrics}
        for kpi, name in names.items():
            rows = [row for row in self._metrics[kpi] if row[0] >= since]
            self._files[f"{folder}/container/{name}"] = _aligned(METRIC_COLUMNS, rows)
        return "\n".join([f"Metrics data exported to directory: {folder}", "", "container/", *names.values()])

    def get_traces(self, namespace: str, duration: int = 5) -> str:
        since, path = self._since(namespace, duration), f"trace_output/traces_{self.simulator.now:.0f}.csv"
        self._files[path] = _aligned(
            SPAN_HEADER.split(), [row for row in self._spans if row[5] >= since * 1e6]
        )
        return f"Traces data exported to: {path}"

    def read_metrics(self, file_path: str) -> str:
        return self._files.get(file_path, f"error: file {file_path!r} not found.")

    read_traces = read_metrics

    def exec_shell(self, command: str, timeout: int = 30) -> str:
        words = shlex.split(command)
        if (flag := words.index("-n") if "-n" in words else 0) and words[flag + 1 : flag + 2] == [NAMESPACE]:
            match words[:flag] + words[flag + 2 :]:
                case ["kubectl", "get", kinds, "-o", "json"]:
                    return json.dumps({"kind": "List", "items": self._manifests.of_kinds(kinds.split(","))})
                case ["kubectl", "get" | "patch", "deployment", name, *_] if (
                    name not in self._cluster.services
                ):
                    return f"Error from server (NotFound): deployments.apps {name!r} not found"
                case ["kubectl", "get", "deployment", name, "-o", "json"]:
                    return json.dumps(self._manifests.deployment(name))
                case ["kubectl", "patch", "deployment", name, "-p", patch]:
                    return self._patch(name, json.loads(patch))
        raise InputError(
            f"this shell knows only `kubectl -n {NAMESPACE} get KINDS -o json` "
            f"and `kubectl -n {NAMESPACE} patch deployment NAME -p JSON`"
        )

    def _patch(self, name: str, patch: dict[str, Any]) -> str:
        meta, spec, size = (
            patch.get("metadata", {}),
            patch.get("spec", {}),
            self._cluster.state.deployments[name],
        )
        version = str(self._manifests.versions[name])
        if meta.get("resourceVersion", version) != version:
            return "Error from server (Conflict): the object has been modified"
        replicas, memory = int(spec.get("replicas", size.replicas)), size.memory
        if not 0 <= replicas <= self._cluster.services[name].max_replicas:
            return "Error from server (Forbidden): exceeded quota"
        for container in spec.get("template", {}).get("spec", {}).get("containers", ()):
            memory = quantity(container["resources"]["limits"]["memory"])
        self._manifests.versions[name] += 1
        self._manifests.annotations[name] |= meta.get("annotations", {})
        size.generation += "template" in spec and memory == size.memory  # a new size rolls out by itself
        deployments.change(self._cluster, name, replicas, size.cpu, memory)
        return f"deployment.apps/{name} patched"

    def _since(self, namespace: str, minutes: float) -> float:
        if namespace != NAMESPACE:
            raise InputError(f"there is no namespace {namespace!r}")
        return self.simulator.now - minutes * MINUTE

    def _schedule(self) -> None:
        """In AIOpsLab, Kubernetes places the pods and no role does."""
        cluster = self._cluster
        for pod in [pod for pod in cluster.state.pods.values() if pod.node is None and pod.service]:
            nodes = sorted(
                (view.node(cluster, name) for name in cluster.nodes), key=lambda one: one.allocated_cpu
            )
            rules = cluster.constraints[str(pod.service)]
            if home := next(
                (one for one in nodes if not misfit(one, pod.cpu, pod.memory, rules, pod.service)), None
            ):
                cluster.bind(pod, home.name)

    def _sample_pods(self) -> None:
        for pod in self._cluster.state.pods.values():
            if pod.ready:
                self._cpu_seconds[pod.name, pod.restarts] += pod.cpu_used * self.simulator.scenario.tick
                for kpi, value in (
                    ("container_cpu_usage_seconds_total", self._cpu_seconds[pod.name, pod.restarts]),
                    ("container_memory_working_set_bytes", pod.memory_used),
                    ("container_spec_memory_limit_bytes", pod.memory),
                ):
                    source = f"{pod.node}.{self._manifests.pod_name(pod)}"
                    self._metrics[kpi].append((int(self.simulator.now), source, kpi, round(value, 3)))

    def _sample_spans(self, service: str, served: Served) -> None:
        start = int((self.simulator.now - 1) * 1e6)
        for index in range(SPANS_A_TICK):
            failed = (index + 0.5) / SPANS_A_TICK * served.offered < served.failed
            duration, span = int(served.latency * 1e6) if served.ready else 0, f"{len(self._spans):016x}"
            self._spans.append(
                (span, span, "ROOT", service, "HTTP GET /", start, duration, failed, 503 if failed else 200)
            )


def _aligned(header: Sequence[str], rows: Sequence[Row]) -> str:
    table = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(" ".join(map(str.rjust, row, widths, strict=True)) for row in table)
