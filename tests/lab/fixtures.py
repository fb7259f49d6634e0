"""One cluster for the whole test run, started on first use, and a fresh namespace in it for each test."""

from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import pytest

from tests.lab import objects
from tests.lab.api import url
from tests.lab.cluster import Cluster
from tests.lab.kubelets import Kubelets
from tests.lab.metrics import Metrics
from tests.lab.proxy import Proxy
from tests.support.programs import wait_for

_numbers = count()


@dataclass
class Lab:
    cluster: Cluster
    kubelets: Kubelets
    metrics: Metrics


@contextmanager
def running_lab(cluster=None, **kubelet_options):
    with (
        cluster or Cluster() as cluster,
        Kubelets(cluster, **kubelet_options) as kubelets,
        Metrics(cluster, kubelets) as metrics,
    ):
        yield Lab(cluster, kubelets, metrics)


class Namespace:
    """The administrator's API, within one new namespace."""

    def __init__(self, lab, name=None):
        self.lab, self.api, self.name = lab, lab.cluster.api, name or f"test-{next(_numbers)}"
        self.api.create("namespaces", None, {"metadata": {"name": self.name}})
        wait_for(lambda: self.api.answers(url("serviceaccounts", self.name, "default")))

    def create(self, plural, body):
        return self.api.create(plural, self.name, body)

    def get(self, plural, name):
        return self.api.get(plural, self.name, name)

    def patch(self, plural, name, body):
        return self.api.patch(plural, self.name, name, body)

    def pods(self, app):
        pods = self.api.list("pods", self.name, f"app={app}")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def replicas(self, name):
        return self.get("deployments", name)["spec"]["replicas"]

    def load(self, app, cores):
        self.lab.metrics.load[self.name, app] = cores

    def deploy(self, name, replicas=2, annotations=None, **pod):
        """Create a Deployment, and wait until its pods are ready."""
        self.create("deployments", objects.deployment(name, replicas, annotations, **pod))
        self.await_rollout(name)

    def await_rollout(self, name):
        def done():
            now = self.get("deployments", name)
            counts = {now["status"].get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")}
            seen = now["status"].get("observedGeneration") == now["metadata"]["generation"]
            return seen and counts == {now["spec"]["replicas"]}

        wait_for(done)

    def clear(self):
        """Free the nodes. Deleting the namespace itself would take five seconds."""
        for plural in ("horizontalpodautoscalers", "deployments", "jobs", "replicasets", "pods"):
            self.api.delete(plural, self.name)


@pytest.fixture(scope="session")
def lab():
    with running_lab() as running:
        yield running


@pytest.fixture
def namespace(lab):
    made = Namespace(lab)
    yield made
    made.clear()


@pytest.fixture
def proxy(lab):
    with Proxy(lab.cluster) as running:
        yield running
