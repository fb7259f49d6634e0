"""The lab itself: the other tests mean nothing unless these hold."""

import pytest
import urllib3

from tests.lab import objects
from tests.lab.api import Api
from tests.lab.kubelets import RUNS_FOR
from tests.lab.proxy import Fate
from tests.support.programs import wait_for


def test_the_real_hpa_scales_on_the_stand_in_metrics(namespace):
    namespace.deploy("web", 2)
    namespace.load("web", 2.0)
    namespace.create("horizontalpodautoscalers", objects.hpa("web", target=50))
    assert wait_for(lambda: len(namespace.pods("web")) == 4)


def test_a_job_runs_to_its_end_and_the_hooks_see_its_pod(lab, namespace, monkeypatch):
    seen = []
    for hook in ("on_start", "on_stop"):
        monkeypatch.setattr(lab.kubelets, hook, lambda pod, hook=hook: seen.append((hook, pod["metadata"])))
    namespace.create("jobs", objects.job("work", pod_annotations={RUNS_FOR: "0.1"}))
    wait_for(lambda: namespace.get("jobs", "work")["status"].get("succeeded"))
    assert [hook for hook, pod in seen if pod["namespace"] == namespace.name] == ["on_start", "on_stop"]


def test_a_write_whose_reply_is_dropped_is_in_the_audit_log(lab, namespace, proxy):
    namespace.create("serviceaccounts", {"metadata": {"name": "nobody"}})
    api = Api(proxy.url, lab.cluster.ca, lab.cluster.token(f"{namespace.name}/nobody"))
    proxy.rule = lambda request: Fate.DROP_REPLY
    with pytest.raises(urllib3.exceptions.HTTPError):
        api.create("deployments", namespace.name, objects.deployment("web"))
    (write,) = wait_for(lambda: lab.cluster.writes(namespace.name))
    assert (write["verb"], write["responseStatus"]["code"]) == ("create", 403)
