"""The product in its own processes, killed and cut off. DRILL_TRIALS sets how many writes are interrupted."""

import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from itertools import cycle, islice

from controlplane.adapters.kubernetes.annotations import OPERATION
from tests.cluster.rig import ACTUATOR, COLLECTOR, Rig, changes, controlled, grant_writes, install_identities
from tests.lab import objects
from tests.lab.fixtures import Namespace, running_lab
from tests.lab.proxy import Fate
from tests.support.product import ROOT, Product
from tests.support.programs import wait_for

UNRESOLVED = "select state from controlplane_journalentry where state in ('pending', 'submitted', 'unknown')"
# Where the controller dies, and what the network does to the write. A fence only follows a lost request.
TRIALS = [
    ("before-apply", Fate.PASS),
    ("after-apply", Fate.DROP_REPLY),
    ("after-apply", Fate.DROP_REQUEST),
    ("before-verify", Fate.DROP_REPLY),
    ("after-verify", Fate.PASS),
    ("before-fence", Fate.DROP_REQUEST),
    ("after-fence", Fate.DROP_REQUEST),
    (None, Fate.DROP_REPLY),
    ("after-apply", Fate.PASS),
    ("before-verify", Fate.PASS),
    ("before-verify", Fate.DROP_REQUEST),
    ("after-verify", Fate.DROP_REPLY),
    ("after-verify", Fate.DROP_REQUEST),
    (None, Fate.DROP_REQUEST),
]


def control(shop, user=ACTUATOR, server=None):
    kubeconfig = shop.lab.cluster.kubeconfig(user, server)
    return ["control", "--kubeconfig", kubeconfig, "--namespace", shop.name, "--interval", "100ms"]


def journal(product):
    return dict(product.query("select operation_id, state from controlplane_journalentry"))


@contextmanager
def victim(product, order, arguments):
    command = [sys.executable, "-m", "tests.cluster.victim", order, *arguments]
    process = subprocess.Popen(command, env=product.env, cwd=ROOT, start_new_session=True)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_no_write_is_repeated_whenever_the_controller_dies(shop, proxy, product, tmp_path):
    order, fates, trials = tmp_path / "order", [], int(os.environ.get("DRILL_TRIALS", 8))
    proxy.rule = lambda request: fates.pop() if fates and OPERATION.encode() in request.body else Fate.PASS
    product.run("journal")
    with victim(product, order, [*control(shop, server=proxy.url), "--apply"]):
        for number, (step, fate) in enumerate(islice(cycle(TRIALS), trials)):
            name = f"web-{number}"
            small = [objects.container(cpu="100m", memory="16Mi")]  # so that a hundred trials fit the nodes
            shop.deploy(name, 1, controlled(max_replicas=2), containers=small)
            if step:
                order.write_text(step)
            fates.append(fate)
            shop.load(name, 3.0)
            wait_for(
                lambda name=name: shop.replicas(name) == 2 and not product.query(UNRESOLVED),
                f"trial {number}",
            )
            if order.exists():  # the write's version moved by itself, so there was nothing to fence
                assert "fence" in step
                order.unlink()
            while proxy.lost:  # it arrives after all, long after its successor
                assert proxy.send(proxy.lost.pop()).status == 409

    writes = [
        (one["objectRef"]["name"], operation, one["responseStatus"]["code"])
        for one in changes(shop)
        if (operation := one["requestObject"]["metadata"]["annotations"].get(OPERATION))
    ]
    assert set(Counter(operation for _, operation, _ in writes).values()) == {1}
    landed = {operation: name for name, operation, code in writes if code == 200}
    assert sorted(landed.values()) == sorted(f"web-{number}" for number in range(trials))
    assert {
        operation for operation, state in journal(product).items() if state == "verified"
    } == landed.keys()
    deaths = len(product.query("select id from controlplane_run")) - 1
    print(f"{trials} trials, {deaths} deaths, {len(writes)} writes, {len(landed)} landed")
    assert deaths >= trials // 2


def test_advice_writes_nothing_even_with_the_rights_to(shop, product):
    shop.deploy("web", 1, controlled())
    shop.deploy("under-hpa", 1)
    shop.create("horizontalpodautoscalers", objects.hpa("under-hpa", target=900))
    for name in ("web", "under-hpa"):
        shop.load(name, 3.0)
    result = product.json(*control(shop), "--duration", "1s")
    assert [one["advised"] >= 4 for one in result["services"]] == [True, True]
    assert product.query("select replicas, advised >= 4 from controlplane_servicestatus") == [(1, 1), (1, 1)]
    assert not shop.lab.cluster.writes(shop.name)


def test_an_adopted_workload_scales_after_the_product_is_killed(lab, shop, product):
    shop.deploy("web", 2)
    shop.load("web", 2.0)
    product.run("adopt", f"{shop.name}/web", "--kubeconfig", lab.cluster.kubeconfig(), "--yes")
    with product.process(*control(shop), "--apply"):
        wait_for(lambda: shop.get("horizontalpodautoscalers", "web")["spec"]["minReplicas"] > 2)
    shop.load("web", 6.0)
    wait_for(lambda: shop.replicas("web") >= 7)
    assert {one["objectRef"]["resource"] for one in changes(shop)} == {"horizontalpodautoscalers"}


def test_of_two_instances_with_their_own_databases_one_writes(shop, tmp_path):
    shop.deploy("web", 1, controlled(min_replicas=2))
    first, second = Product(tmp_path / "first"), Product(tmp_path / "second")
    second.run("journal")
    with (
        first.process(*control(shop), "--apply") as writer,
        second.process(*control(shop), "--apply") as other,
    ):
        wait_for(lambda: shop.replicas("web") == 2)
        if journal(second):
            first, second, writer = second, first, other
        shop.patch("deployments", "web", {"metadata": {"annotations": controlled(min_replicas=3)}})
        wait_for(lambda: shop.replicas("web") == 3)
        notes = "select notes from controlplane_servicestatus"
        wait_for(lambda: "is the writer there" in str(second.query(notes)))
        assert not journal(second)

        writer.terminate()
        assert writer.wait() == 0
        shop.patch("deployments", "web", {"metadata": {"annotations": controlled(min_replicas=4)}})
        wait_for(lambda: shop.replicas("web") == 4)
        assert journal(second)


def test_a_worker_runs_the_loop_and_a_pause_stops_its_writes(shop, product):
    shop.deploy("web", 1, controlled(min_replicas=2))
    cluster = shop.lab.cluster
    identities = {
        "kubeconfig": cluster.kubeconfig(COLLECTOR),
        "actuator_kubeconfig": cluster.kubeconfig(ACTUATOR),
    }
    options = {**identities, "namespace": shop.name, "apply": True, "interval": "100ms"}
    with product.serve() as server:
        started = server.api.post("/api/v1/runs/", json={"kind": "control", "options": options})
        assert started.is_success, started.text
        wait_for(lambda: shop.replicas("web") == 2)
        product.run("pause")
        shop.patch("deployments", "web", {"metadata": {"annotations": controlled(min_replicas=3)}})
        wait_for(lambda: product.query("select id from controlplane_proposal where code = 'halted'"))
        assert shop.replicas("web") == 2
        product.run("resume")
        wait_for(lambda: shop.replicas("web") == 3)
        server.api.post(f"/api/v1/runs/{started.json()['id']}/cancel/").raise_for_status()
        wait_for(lambda: not shop.get("leases", "cloud-orchestrator")["spec"].get("holderIdentity"))


def test_the_loop_outlasts_a_restart_of_the_api_server():
    with running_lab() as lab:  # its own, because controllers are slow to find a server that has come back
        install_identities(lab.cluster)
        shop = Namespace(lab)
        grant_writes(shop)
        shop.deploy("web", 1, controlled())
        with Rig(shop) as rig:
            rig.step()
            lab.cluster.stop("apiserver")
            rig.until(lambda: rig.controller.situation.snapshot.blind, seconds=1, catch_up=False)
            lab.cluster.start_apiserver()
            shop.patch("deployments", "web", {"metadata": {"annotations": controlled(min_replicas=2)}})
            rig.until(rig.done, seconds=1, catch_up=False)
        assert {"source-failed", "source-restored"} <= {kind for kind, *_ in rig.events}
