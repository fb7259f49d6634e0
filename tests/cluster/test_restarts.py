"""What a controller that starts again knows of its cluster, and how it finds it."""

import json
import os
import signal
import time

import numpy as np
import pytest
from kubernetes.config import incluster_config

from controlplane.adapters.kubernetes.live import LiveCluster
from controlplane.contracts.durations import DAY, HOUR
from controlplane.contracts.entities import Service
from controlplane.contracts.options.control import Options
from controlplane.models import Run
from controlplane.records.demand import RecordedDemand
from controlplane.records.series import save_series
from controlplane.records.times import moment
from tests.cluster.rig import ACTUATOR, COLLECTOR, controlled
from tests.cluster.test_drills import control
from tests.support.product import Product
from tests.support.programs import wait_for

NOW = 1_800_000_000
WEB = {"shop/web": Service(name="shop/web", replicas=1, ready=1)}
RECORD_A_DAY = """
import time, numpy as np
from controlplane.models import Run
from controlplane.records.series import save_series
run = Run.objects.get()
times = time.time() - 3600 - 15.0 * np.arange(5760)[::-1]
save_series(run, "coordinated", run.services.get().service, times, {"demand": np.full(5760, 0.2)})
"""


def recorded(cores, ago, scope="cluster:one/*", prometheus=None):
    """An hour of one run's records, which ended so long ago."""
    end = NOW - ago
    run = Run.objects.create(scope=scope, options={"prometheus": prometheus}, data_at=moment(end))
    times = np.arange(end - HOUR, end, 15.0)
    save_series(run, "coordinated", "shop/web", times, {"demand": np.full(len(times), cores)})


@pytest.mark.django_db
def test_past_demand_is_this_clusters_own_with_its_gaps_left_open():
    recorded(1, ago=2 * HOUR)
    recorded(2, ago=0, scope="cluster:one/shop")
    recorded(3, ago=0)  # a standby, which saw more
    recorded(50, ago=HOUR, scope="cluster:two/*")
    recorded(900, ago=HOUR, prometheus="http://127.0.0.1:9090")  # in requests, not cores
    recorded(70, ago=15 * DAY)
    past = RecordedDemand("cluster:one/shop", NOW)
    ((_, trace),) = past.take(WEB)
    assert trace.start == NOW - 3 * HOUR
    np.testing.assert_array_equal(trace.rates, np.repeat([1, np.nan, 3], 60))
    assert not list(past.take(WEB))


def test_a_new_run_at_another_address_learns_from_the_records_of_the_last(shop, proxy, product):
    shop.deploy("web", 1)
    shop.load("web", 0.2)
    product.run(*control(shop), "--duration", "1s")
    product.run("shell", "-c", RECORD_A_DAY)
    product.run(*control(shop, server=proxy.url), "--duration", "1s")
    first, second = product.query("SELECT scope, CAST(prediction AS text) FROM controlplane_run ORDER BY id")
    uid = shop.api.get("namespaces", None, "kube-system")["metadata"]["uid"]
    assert first[0] == second[0] == f"cluster:{uid}/{shop.name}"
    before, after = (json.loads(run[1])["models"][0]["provenance"].get("start") for run in (first, second))
    assert after < time.time() - DAY < (before or time.time())


def test_an_identity_that_may_not_read_the_clusters_uid_goes_by_its_address(shop):
    subject = {"kind": "ServiceAccount", "name": "default", "namespace": shop.name}
    role = {"kind": "ClusterRole", "name": "cloud-orchestrator-collector"}
    shop.create("rolebindings", {"metadata": {"name": "reads"}, "roleRef": role, "subjects": [subject]})
    cluster, user = shop.lab.cluster, f"{shop.name}/default"
    wait_for(lambda: cluster.api_as(user).answers(f"/api/v1/namespaces/{shop.name}/pods"))
    with LiveCluster(Options(kubeconfig=cluster.kubeconfig(user), namespace=shop.name), "test") as live:
        assert live.scope == f"{cluster.server}/{shop.name}"


def test_in_a_pod_the_service_account_is_enough_to_control(shop, start, monkeypatch, tmp_path):
    cluster = shop.lab.cluster
    (tmp_path / "token").write_text(cluster.token(ACTUATOR))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", cluster.ca)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster.server.rpartition(":")[2])
    shop.deploy("web", 1, controlled(min_replicas=2))
    rig = start(in_cluster=True, kubeconfig=None, actuator_kubeconfig=None)
    rig.until(lambda: shop.replicas("web") == 2)
    assert [action.replicas for action in rig.done("scale")] == [2]


def test_with_structured_logs_every_line_of_the_loop_is_json(shop, tmp_path):
    shop.deploy("web", 1, controlled(min_replicas=2))
    done = Product(tmp_path, LOG_FORMAT="json").run(*control(shop, COLLECTOR), "--duration", "1s")
    messages = [json.loads(line)["message"] for line in (done.stdout + done.stderr).splitlines()]
    assert any(message.startswith(f"advice: Scale {shop.name}/web from 1 to 2") for message in messages)


def test_the_health_check_passes_only_while_the_loop_ticks(shop, product):
    assert "no `control` command" in product.refusal("control", "--check")
    with product.process(*control(shop)) as loop:
        wait_for(lambda: not product.run("control", "--check", check=False).returncode)
        assert "no worker" in product.refusal("worker", "--check")
        loop.send_signal(signal.SIGSTOP)
        os.waitpid(loop.pid, os.WUNTRACED)
        (pulse,) = product.home.glob("control-*.pulse")
        os.utime(pulse, (0, time.time() - 61))  # in place of waiting
        assert "no `control` command" in product.refusal("control", "--check")
