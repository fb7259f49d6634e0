"""The gateway over the lab cluster, with only the rights that its manifest gives."""

from contextlib import contextmanager
from functools import cache

from controlplane.adapters.kubernetes.client import Client
from controlplane.adapters.kubernetes.gated.backing import ClusterBacking
from tests.gateway.support import serving
from tests.lab import objects
from tests.support.product import ROOT
from tests.support.programs import wait_for

ACCOUNT = "cloud-orchestrator/gateway"
GATED = {"schedulingGates": [{"name": "cloud-orchestrator/placement"}]}


def marks(mode="control", **settings):
    given = ({"mode": mode} if mode else {}) | settings
    return {f"cloud-orchestrator/{name.replace('_', '-')}": value for name, value in given.items()}


def quota(cpu, annotations, name="cpu"):
    return {"metadata": {"name": name, "annotations": annotations}, "spec": {"hard": {"requests.cpu": cpu}}}


def suspended(name, annotations, **pod):
    return objects.job(name, annotations, suspend=True, **pod)


def may(cluster, verb, resource, namespace, group=""):
    asked = {
        "resourceAttributes": {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
    }
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    return cluster.api_as(ACCOUNT).request("POST", path, {"spec": asked})["status"]["allowed"]


@cache
def install(cluster):
    cluster.kubectl("apply", "-f", str(ROOT / "deploy/rbac/gateway.yaml"))
    wait_for(lambda: may(cluster, "list", "nodes", ""))


def allow_writes(namespace):
    cluster = namespace.lab.cluster
    install(cluster)
    role = {
        "apiGroup": "rbac.authorization.k8s.io",
        "kind": "ClusterRole",
        "name": "cloud-orchestrator-gateway-write",
    }
    subject = {"kind": "ServiceAccount", "namespace": "cloud-orchestrator", "name": "gateway"}
    namespace.create(
        "rolebindings", {"metadata": {"name": "gateway"}, "roleRef": role, "subjects": [subject]}
    )
    wait_for(lambda: may(cluster, "patch", "pods", namespace.name))


@contextmanager
def cluster_gateway(namespace, server=None):
    """Yields an application's client."""
    install(namespace.lab.cluster)
    backing = ClusterBacking(
        Client.connect(namespace.lab.cluster.kubeconfig(ACCOUNT, server)), namespace.name
    )
    backing.catalogue.start()
    try:
        with serving(backing) as client:
            yield client
    finally:
        backing.catalogue.stop()
