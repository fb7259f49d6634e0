"""The tests' own view of the cluster. It shares no code with the product, so it can check the product."""

import json
import time
from datetime import UTC, datetime

import urllib3

from tests.support.programs import wait_for

GROUPS = {
    "deployments": "apis/apps/v1",
    "replicasets": "apis/apps/v1",
    "horizontalpodautoscalers": "apis/autoscaling/v2",
    "poddisruptionbudgets": "apis/policy/v1",
    "jobs": "apis/batch/v1",
    "leases": "apis/coordination.k8s.io/v1",
    "roles": "apis/rbac.authorization.k8s.io/v1",
    "rolebindings": "apis/rbac.authorization.k8s.io/v1",
    "clusterrolebindings": "apis/rbac.authorization.k8s.io/v1",
    "apiservices": "apis/apiregistration.k8s.io/v1",
    "customresourcedefinitions": "apis/apiextensions.k8s.io/v1",
    "scaledobjects": "apis/keda.sh/v1alpha1",
    "verticalpodautoscalers": "apis/autoscaling.k8s.io/v1",
}


def url(plural, namespace=None, name=None):
    """The path of a collection or of one object. `name` may go on to a subresource: "web/scale"."""
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{GROUPS.get(plural, 'api/v1')}{scope}/{plural}" + (f"/{name}" if name else "")


def stamp(at=None, micro=False):
    moment = datetime.fromtimestamp(time.time() if at is None else at, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ" if micro else "%Y-%m-%dT%H:%M:%SZ")


class Api:
    """Plain JSON over HTTPS, with a timeout and without retries."""

    def __init__(self, server, ca, token):
        self.server = server
        headers = {"Authorization": f"Bearer {token}"}
        self.pool = urllib3.PoolManager(headers=headers, ca_certs=ca, retries=False, timeout=60, maxsize=16)

    def request(self, method, path, body=None, allow=()):
        """The decoded reply. A status of 300 or more raises, unless it is in `allow`."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        reply = self.pool.request(
            method,
            self.server + path,
            body=None if body is None else json.dumps(body),
            headers={**self.pool.headers, "Content-Type": kind},
        )
        if reply.status >= 300 and reply.status not in allow:
            raise RuntimeError(f"{method} {path}: {reply.status} {reply.data[:600]}")
        return json.loads(reply.data)

    def get(self, plural, namespace, name):
        return self.request("GET", url(plural, namespace, name))

    def list(self, plural, namespace=None, labels="", fields=""):
        return self.request("GET", f"{url(plural, namespace)}?labelSelector={labels}&fieldSelector={fields}")[
            "items"
        ]

    def create(self, plural, namespace, body):
        return self.request("POST", url(plural, namespace), body)

    def patch(self, plural, namespace, name, body):
        return self.request("PATCH", url(plural, namespace, name), body)

    def delete(self, plural, namespace, name=None):
        return self.request("DELETE", url(plural, namespace, name), allow=[404])

    def define(self, group, version, kind, **extra):
        """Add a custom kind, whose objects may hold anything."""
        plural = f"{kind.lower()}s"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        versions = [{"name": version, "served": True, "storage": True, "schema": schema, **extra}]
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": versions,
        }
        metadata = {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
        self.request(
            "POST", url("customresourcedefinitions"), {"metadata": metadata, "spec": spec}, allow=[409]
        )
        wait_for(lambda: self.answers(f"/apis/{group}/{version}/{plural}"))

    def answers(self, path):
        try:
            return self.pool.request("GET", self.server + path).status == 200
        except urllib3.exceptions.HTTPError:
            return False
