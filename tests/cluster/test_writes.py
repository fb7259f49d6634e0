"""Each kind of write on a real API server, and what happens when one is lost."""

import pytest

from controlplane.adapters.kubernetes import lease
from controlplane.adapters.kubernetes.annotations import FENCE, OPERATION, RESIZED
from controlplane.contracts.actions import Move, Resize, Restart, Scale
from controlplane.contracts.backend import Operation, Proof, Reply
from controlplane.contracts.entities import Mode
from controlplane.contracts.journal import WriteState
from controlplane.contracts.ownership import OWNER
from tests.cluster.rig import MIB, changes, controlled
from tests.lab import objects
from tests.lab.proxy import Fate
from tests.support.programs import wait_for


def operation(rig, action, name="one"):
    proposal = rig.controller.situation.propose(OWNER[type(action)], action, rig.service(), "A test asks.")
    return Operation(id=name, proposal=proposal, version=rig.service().version)


def move(rig):
    pod = rig.service().pods[0]
    return Move(rig.service().name, pod.name, pod.node, "elsewhere")


ACTIONS = {
    "scale": lambda rig: Scale(rig.service().name, 2, 3),
    "restart": lambda rig: Restart(rig.service().name),
    "resize": lambda rig: Resize(rig.service().name, 1, 256 * MIB, 1, 300 * MIB),
    "move": move,
}


def is_change(request):
    return request.command != "GET" and "leases" not in request.path and "events" not in request.path


@pytest.fixture
def rig(shop, start, proxy):
    shop.deploy("web", 2, controlled(min_replicas=2))
    started = start(server=proxy.url)
    started.step()
    return started


@pytest.mark.parametrize("verb", ACTIONS)
def test_a_write_whose_reply_is_lost_is_sent_once_and_found(verb, shop, rig, proxy):
    backend, write = rig.cluster.backend, operation(rig, ACTIONS[verb](rig))
    proxy.rule = lambda request: Fate.DROP_REPLY if is_change(request) else Fate.PASS
    assert backend.apply(write).reply is Reply.UNKNOWN
    assert backend.verify(write).proof is Proof.APPLIED
    assert len(wait_for(lambda: changes(shop))) == 1


@pytest.mark.parametrize("verb", ACTIONS)
def test_a_fenced_write_cannot_land_later(verb, shop, rig, proxy):
    backend, write = rig.cluster.backend, operation(rig, ACTIONS[verb](rig))
    before = shop.get("deployments", "web")["spec"], {pod["metadata"]["uid"] for pod in shop.pods("web")}
    proxy.rule = lambda request: Fate.DROP_REQUEST if is_change(request) and not proxy.lost else Fate.PASS
    assert backend.apply(write).reply is Reply.UNKNOWN
    assert backend.verify(write).proof is Proof.UNDECIDED
    assert backend.fence(write).reply is Reply.ACCEPTED
    assert backend.verify(write).proof is Proof.NEVER
    assert proxy.send(proxy.lost[0]).status == 409
    assert (
        shop.get("deployments", "web")["spec"],
        {pod["metadata"]["uid"] for pod in shop.pods("web")},
    ) == before


def test_a_lost_write_and_a_lost_fence_are_cleared_within_a_minute(shop, rig, proxy):
    proxy.rule = lambda request: (
        Fate.DROP_REQUEST if is_change(request) and len(proxy.lost) < 2 else Fate.PASS
    )
    shop.load("web", 4.0)
    rig.until(rig.done, seconds=2)
    lost = next(entry for entry in rig.entries if entry.fenced)
    assert lost.state is WriteState.NOT_APPLIED and lost.steps[-1].at - lost.steps[0].at < 60
    assert shop.get("deployments", "web")["metadata"]["annotations"][FENCE] == lost.operation.id


@pytest.mark.parametrize(
    ("status", "reply"),
    [(429, Reply.REFUSED), (403, Reply.REFUSED), (500, Reply.UNKNOWN), (504, Reply.UNKNOWN)],
)
def test_only_a_clear_refusal_counts_as_one(status, reply, rig, proxy):
    seen = []
    proxy.rule = lambda request: (
        seen.append(request) or (status, b"<html>") if is_change(request) else Fate.PASS
    )
    assert rig.cluster.backend.apply(operation(rig, ACTIONS["scale"](rig))).reply is reply
    assert len(seen) == 1


def test_a_write_from_a_state_that_has_passed_is_refused(shop, rig):
    write = operation(rig, ACTIONS["scale"](rig))
    shop.patch("deployments", "web", {"spec": {"replicas": 5}})
    assert rig.cluster.backend.apply(write).reply is Reply.REFUSED
    assert shop.replicas("web") == 5


def test_the_next_observation_counts_our_write_though_the_watch_lags(shop, rig, proxy):
    proxy.silent = True
    shop.load("web", 4.0)
    for _ in range(3):
        rig.step(2, catch_up=False)
    (scale,) = rig.done()
    tenant = rig.controller.situation.snapshot.tenants[shop.name]
    assert rig.service().replicas == tenant.allocated_cpu == scale.replicas
    (event,) = shop.api.list("events", shop.name, fields="reason=Scale")
    assert event["involvedObject"]["name"] == "web" and str(scale) in event["message"]


def test_the_api_server_has_the_last_word_on_a_disruption_budget(shop, rig):
    shop.create("poddisruptionbudgets", objects.budget("web", minAvailable=2))
    wait_for(lambda: shop.get("poddisruptionbudgets", "web")["status"].get("currentHealthy"))
    receipt = rig.cluster.backend.apply(operation(rig, move(rig)))
    assert receipt.reply is Reply.REFUSED and "disruption budget" in receipt.detail and receipt.retry_after


def test_cpu_is_resized_in_place_and_later_pods_follow(shop, rig):
    uids = {pod["metadata"]["uid"] for pod in shop.pods("web")}
    write = operation(rig, Resize(rig.service().name, 1, 256 * MIB, 1.5, 256 * MIB))
    assert rig.cluster.backend.apply(write).reply is Reply.ACCEPTED

    def sizes():
        return [pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] for pod in shop.pods("web")]

    rig.until(lambda: sizes() == ["1500m"] * 2 and not rig.service().rolling_out, seconds=1)
    assert {pod["metadata"]["uid"] for pod in shop.pods("web")} == uids and rig.service().cpu == 1.5
    shop.patch("deployments", "web", {"spec": {"replicas": 3}})
    rig.until(lambda: sizes() == ["1500m"] * 3, seconds=1)
    resizes = [one for one in changes(shop) if one["objectRef"].get("subresource") == "resize"]
    assert sum(one["responseStatus"]["code"] == 200 for one in resizes) == 3

    shop.patch(
        "deployments", "web", {"spec": {"template": objects.template("web", [objects.container(cpu="2")])}}
    )
    rig.until(lambda: sizes() == ["2"] * 3 and rig.service().cpu == 2, seconds=1)


def test_a_cluster_that_refuses_to_resize_in_place_gets_a_rollout(shop, rig, proxy):
    proxy.rule = lambda request: (422, b'{"message": "no"}') if "/resize" in request.path else Fate.PASS
    resize, backend = Resize(rig.service().name, 1, 256 * MIB, 1.5, 256 * MIB), rig.cluster.backend
    backend.apply(operation(rig, resize))
    rig.until(lambda: "in place failed" in rig.notes(), seconds=1)
    assert rig.service().cpu == 1
    assert backend.apply(operation(rig, resize, "two")).reply is Reply.ACCEPTED
    deployment = shop.get("deployments", "web")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "1500m"
    assert deployment["metadata"]["annotations"][OPERATION] == "two"
    assert RESIZED not in deployment["metadata"]["annotations"]


def test_a_rollout_needs_a_node_with_room(shop, rig):
    receipt = rig.cluster.backend.apply(operation(rig, Resize(rig.service().name, 1, 256 * MIB, 1, 2**40)))
    assert "no node has room" in receipt.detail and not changes(shop)


@pytest.mark.parametrize("hard", [{"requests.cpu": "4"}, {"memory": "1Gi"}, {"pods": "4"}])
def test_growth_stops_at_the_quota(hard, shop, rig):
    shop.create("resourcequotas", {"metadata": {"name": "quota"}, "spec": {"hard": hard}})
    rig.until(lambda: any(one.status.used for one in rig.cluster.collector.inventory.quotas.items.values()))
    shop.load("web", 9.0)
    rig.until(lambda: "replica-ceiling" in rig.incidents())
    assert shop.replicas("web") == 4


def test_pausing_a_workload_takes_effect_in_the_next_cycle(shop, rig):
    shop.patch("deployments", "web", {"metadata": {"annotations": controlled(mode=" Paused")}})
    shop.load("web", 9.0)
    rig.run(minutes=1)
    assert rig.service().mode is Mode.PAUSED and not changes(shop)


def test_writes_stop_when_the_lease_cannot_be_renewed(shop, start, proxy, monkeypatch):
    monkeypatch.setattr(lease, "DURATION", 1.0)
    shop.deploy("web", 2, controlled(min_replicas=2))
    rig = start(server=proxy.url)
    rig.until(lambda: not rig.service().vetoes)
    proxy.rule = lambda request: (503, b"{}") if "leases" in request.path else Fate.PASS
    rig.until(lambda: "HTTP 503" in rig.notes())
    shop.load("web", 9.0)
    rig.run(minutes=1)
    assert not changes(shop)
    proxy.rule = lambda request: Fate.PASS
    rig.until(rig.done)


def test_an_instance_for_the_whole_cluster_yields_to_one_for_the_namespace(shop, rig, start):
    everywhere = start(namespace=None)
    everywhere.step(catch_up=False)
    assert "is the writer there" in everywhere.service().vetoes["scale"]


def test_without_the_role_in_a_namespace_nothing_is_written_and_the_cause_is_named(shop, start):
    shop.deploy("web", 1, controlled(min_replicas=2))
    rig = start(actuator_kubeconfig=None)
    rig.run(minutes=1)
    assert "forbidden" in rig.notes() and not changes(shop)
