"""A mutating admission webhook for the new pods of one namespace."""

import base64
import json
from pathlib import Path

from tests.lab import objects
from tests.lab.api import url
from tests.lab.server import Server
from tests.support.programs import wait_for

HOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


class Webhook(Server):
    """Applies `patch`, a JSON Patch, to each of them."""

    def __init__(self, namespace, patch):
        super().__init__(namespace.lab.cluster)
        self._namespace, self._patch, self._called = namespace.name, patch, False

    def __enter__(self):
        super().__enter__()
        api, authority = self.cluster.api, base64.b64encode(Path(self.cluster.ca).read_bytes()).decode()
        hook = {
            **{"name": "pods.lab.invalid", "admissionReviewVersions": ["v1"], "sideEffects": "None"},
            "clientConfig": {"url": self.url, "caBundle": authority},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self._namespace}},
            "rules": [
                {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
            ],
        }
        api.request("POST", HOOKS, {"metadata": {"name": self._namespace}, "webhooks": [hook]})
        trial = {"metadata": {"name": "trial"}, "spec": {"containers": [objects.container()]}}
        wait_for(
            lambda: api.request("POST", url("pods", self._namespace) + "?dryRun=All", trial) and self._called
        )
        return self

    def __exit__(self, *_):
        self.cluster.api.request("DELETE", f"{HOOKS}/{self._namespace}")
        super().__exit__()

    def answer(self, request):
        self._called, review = True, json.loads(request.body)
        patch = base64.b64encode(json.dumps(self._patch).encode()).decode()
        verdict = {
            "uid": review.pop("request")["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": patch,
        }
        request.reply(200, json.dumps(review | {"response": verdict}).encode())
