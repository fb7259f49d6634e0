"""Field cases 10-22: replica counts, and other writers of them."""

import pytest

from controlplane.contracts.cycles import Outcome
from controlplane.contracts.entities import Mode
from tests.cluster.rig import changes, controlled
from tests.lab import objects
from tests.lab.api import url
from tests.lab.kubelets import STARTUP
from tests.support.programs import wait_for


def name_of(pod):
    return pod["metadata"]["name"]


def test_10_load_that_alternates_across_a_boundary_causes_one_change_at_most(shop, start):
    shop.deploy("web", 2, controlled())
    rig = start()
    for minute in range(60):
        shop.load(
            "web", (1.15, 1.4)[minute % 2] * 0.8 / 0.6
        )  # the case's pods are full at 60%, and ours at 80%
        rig.step(60)
    assert (shop.replicas("web"), len(rig.done())) == (3, 1)


def test_11_the_cpu_that_a_pod_burns_to_start_is_not_load(shop, start):
    shop.deploy("web", 3, controlled(min_replicas=3))
    first = {name_of(pod) for pod in shop.pods("web")}
    shop.load("web", lambda pods: {name_of(pod): 0.4 if name_of(pod) in first else 10 for pod in pods})
    rig = start(ahead=30)
    rig.step()
    shop.api.delete("pods", shop.name, min(first))
    rig.until(lambda: rig.service().ready == 3 and rig.service().usage.doubted, seconds=0)
    rig.run(minutes=2, every=15)
    assert rig.service().usage.demand == pytest.approx(1.2)
    assert not changes(shop)


def test_12_a_rollout_surge_adds_no_replicas_and_real_load_does(shop, start):
    small = [objects.container(cpu="100m", memory="16Mi")]
    shop.deploy("web", 100, controlled(min_replicas=100), containers=small)
    shop.load("web", 5.0)
    stalled = {"metadata": {"annotations": {STARTUP: "never"}}}
    shop.patch("deployments", "web", {"spec": {"template": stalled}})
    rig = start()
    rig.until(lambda: len(rig.service().pods) == 125)
    rig.run(minutes=2)
    assert rig.service().rolling_out and not changes(shop)
    shop.load("web", 8.4)
    rig.until(lambda: shop.replicas("web") >= 105)


def test_13_capacity_is_added_when_no_pod_is_ready(lab, shop, start):
    shop.deploy("web", 4, controlled(min_replicas=4))
    shop.load("web", 2.0)
    rig = start(ahead=30)
    rig.step()
    for pod in shop.pods("web"):
        lab.kubelets.set_ready(pod, False)
    shop.load("web", 6.0)
    rig.until(lambda: shop.replicas("web") >= 8)
    assert all(action.verb == "scale" and action.replicas > action.before for action in rig.done())


def test_14_pending_pods_are_reported_and_do_not_keep_the_count_up(shop, start):
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}
    two_nodes = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["node-0", "node-1"]}
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    affinity = {
        "podAntiAffinity": {required: [apart]},
        "nodeAffinity": {required: {"nodeSelectorTerms": [{"matchExpressions": [two_nodes]}]}},
    }
    shop.create("deployments", objects.deployment("web", 6, controlled(max_replicas=6), affinity=affinity))
    shop.load("web", 4.5)
    rig = start()
    rig.until(lambda: rig.service().unschedulable == 4)
    assert rig.service().ready == 2 and "lacks capacity: 4" in rig.notes()
    assert rig.service().constraints.nodes == ("node-0", "node-1") and rig.service().constraints.one_per_node
    shop.load("web", 0.04)
    rig.until(lambda: shop.replicas("web") <= 2, seconds=60)


def test_15_a_burst_just_after_a_change_is_met_within_three_cycles(shop, start):
    shop.deploy("web", 2, controlled())
    shop.load("web", 0.1)
    rig = start()
    rig.until(lambda: shop.replicas("web") == 1, seconds=60)
    shop.await_rollout("web")
    shop.load("web", 8.0)
    for _ in range(3):
        rig.step(2)
    assert shop.replicas("web") >= 10


def test_16_a_zero_that_someone_set_stays(shop, start):
    shop.deploy("web", 2, controlled(min_replicas=2))
    shop.load("web", 1.0)
    rig = start()
    rig.step()
    shop.patch("deployments", "web", {"spec": {"replicas": 0}})
    shop.load("web", 9.0)
    rig.run(minutes=3)
    assert rig.service().mode is Mode.PAUSED and not changes(shop)


def test_17_a_minimum_of_zero_keeps_one_pod(shop, start):
    shop.deploy("web", 2, controlled(min_replicas=0))
    shop.load("web", 0.0)
    rig = start()
    rig.until(rig.done, seconds=60)
    rig.run(minutes=20, every=60)
    assert shop.replicas("web") == 1 and "keeps one pod" in rig.notes()


def test_18_inverted_bounds_are_rejected_and_the_last_valid_ones_stay(shop, start):
    shop.deploy("web", 27, controlled(min_replicas=27, max_replicas=30))
    shop.load("web", 5.0)
    rig = start()
    rig.step()
    shop.patch(
        "deployments", "web", {"metadata": {"annotations": controlled(min_replicas=50, max_replicas=10)}}
    )
    rig.run(minutes=10, every=60)
    assert (rig.service().min_replicas, rig.service().max_replicas) == (27, 30)
    assert "min-replicas is above max-replicas" in rig.notes()
    restarted = start()
    restarted.step()
    assert "until its annotations are valid" in restarted.notes()
    assert not changes(shop)


def test_19_a_manager_that_resets_replicas_is_named_and_left_alone(shop, start):
    shop.deploy("web", 2, controlled())
    shop.load("web", 4.0)
    rig = start()
    reset = url("deployments", shop.name, "web") + "?fieldManager=argocd-controller"
    for _ in range(12):
        rig.step()
        shop.api.request("PATCH", reset, {"spec": {"replicas": 2}})
    assert len(rig.done()) == 3
    assert "argocd-controller undid 3" in rig.notes() and "Remove the count from its manifest" in rig.notes()


def test_20_requests_are_not_sized_under_an_hpa_that_scales_on_them(shop, start):
    shop.deploy("web", 2, controlled(min_cpu="100m", max_cpu=2))
    shop.load("web", 1.6)
    rig = start()
    rig.step()
    assert rig.service().cpu_bounds == (0.1, 2)
    shop.create("horizontalpodautoscalers", objects.hpa("web", target=80))
    rig.run(minutes=30, every=120)
    assert rig.service().cpu_bounds is None and not rig.done("resize")


def test_21_an_hpa_that_appears_takes_over_and_we_advise(shop, start):
    shop.deploy("web", 2, controlled())
    shop.load("web", 0.8)
    rig = start()
    rig.step()
    shop.create("horizontalpodautoscalers", objects.hpa("web", target=900, fewest=2))
    shop.load("web", 6.0)
    rig.run(minutes=1)
    assert rig.service().scaler == "HPA web"
    assert "HPA web scales" in rig.reasons() and not changes(shop)


def test_22_a_day_of_advice_writes_nothing(lab, shop, start):
    shop.deploy("web", 3, controlled())
    rig = start(apply=False)
    for hour in range(24):
        shop.load("web", 0.2 + abs(hour - 12) / 2)
        for seconds in (3600 - 4 * 150, *[150] * 4):
            rig.step(seconds, catch_up=False)
    advised = {one.opinion.action.replicas for one in rig.verdicts if one.outcome is Outcome.ADVISED}
    assert min(advised) < 3 < max(advised)
    assert wait_for(lambda: lab.cluster.audit(shop.name)) and not lab.cluster.writes(shop.name)
