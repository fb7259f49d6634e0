"""metrics.k8s.io, which the product and the real HPA both reach through the API server."""

import base64
import json
from collections import defaultdict
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from tests.lab.api import stamp
from tests.lab.server import Server
from tests.support.programs import wait_for

VERSION = "metrics.k8s.io/v1beta1"
ROOT = f"/apis/{VERSION}"


class Metrics(Server):
    """Pods are grouped by their `app` label. A group with no entry in `load` has no samples.

    `load[namespace, app]` is the cores that the group's running pods share evenly. It may instead be a
    function from those pods to `{pod name: cores}` or `{pod name: {container: (cores, bytes)}}`, called on
    each request.
    """

    def __init__(self, cluster, kubelets):
        super().__init__(cluster)
        self.kubelets = kubelets
        self.load = {}
        self.scripts = {}  # namespace -> a function from a label selector to {pod name: cores}
        self.node_load = {}  # node -> cores; a node with no entry has no sample
        self.clock = stamp  # gives the samples' timestamp

    def __enter__(self):
        super().__enter__()
        api = self.cluster.api
        here = {"type": "ExternalName", "externalName": "localhost"}
        api.create("services", "kube-system", {"metadata": {"name": "metrics"}, "spec": here})
        spec = {
            **{"group": "metrics.k8s.io", "version": "v1beta1"},
            **{"groupPriorityMinimum": 100, "versionPriority": 100},
            "caBundle": base64.b64encode(Path(self.cluster.ca).read_bytes()).decode(),
            "service": {"namespace": "kube-system", "name": "metrics", "port": self.server_port},
        }
        api.create("apiservices", None, {"metadata": {"name": "v1beta1.metrics.k8s.io"}, "spec": spec})
        wait_for(lambda: api.answers(ROOT))
        return self

    def answer(self, request):
        address = urlsplit(request.path)
        match address.path.removeprefix(ROOT).split("/")[1:]:
            case []:
                pods = {"name": "pods", "namespaced": True, "kind": "PodMetrics", "verbs": ["list"]}
                body = {"kind": "APIResourceList", "groupVersion": VERSION, "resources": [pods]}
            case ["nodes"]:
                body = _listed("NodeMetricsList", self._nodes())
            case ["pods"]:
                body = _listed("PodMetricsList", self._pods(None, None))
            case ["namespaces", namespace, "pods"]:
                selector = parse_qs(address.query).get("labelSelector", [""])[0]
                if script := self.scripts.get(namespace):
                    body = _listed("PodMetricsList", self._items(namespace, script(selector)))
                else:
                    body = _listed("PodMetricsList", self._pods(namespace, selector.removeprefix("app=")))
            case _:
                return request.reply(404, b"{}")
        return request.reply(200, json.dumps(body).encode())

    def _nodes(self):
        for name, cores in list(self.node_load.items()):
            yield {"metadata": {"name": name}, "timestamp": self.clock(), "usage": _usage(cores, 2**30)}

    def _pods(self, namespace, app):
        groups = defaultdict(list)
        for (its_namespace, _), pod in list(self.kubelets.pods.items()):
            its_app = pod["metadata"].get("labels", {}).get("app")
            wanted = its_namespace == (namespace or its_namespace) and its_app == (app or its_app)
            if wanted and pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]:
                groups[its_namespace, its_app].append(pod)
        for group, pods in groups.items():
            if (load := self.load.get(group)) is None:
                continue
            shares = load(pods) if callable(load) else {p["metadata"]["name"]: load / len(pods) for p in pods}
            yield from self._items(group[0], shares)

    def _items(self, namespace, shares):
        at = self.clock()
        for name, used in shares.items():
            by_container = used if isinstance(used, dict) else {"app": (used, 32 * 2**20)}
            yield {
                "metadata": {"name": name, "namespace": namespace},
                **{"timestamp": at, "window": "0s"},
                "containers": [{"name": c, "usage": _usage(*use)} for c, use in by_container.items()],
            }


def _listed(kind, items):
    return {"kind": kind, "apiVersion": VERSION, "metadata": {}, "items": list(items)}


def _usage(cores, memory):
    return {"cpu": cores if isinstance(cores, str) else f"{round(cores * 1e9)}n", "memory": str(int(memory))}
