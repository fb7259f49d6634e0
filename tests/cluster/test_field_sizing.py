"""Field cases 23-29: sizing and disruption."""

import pytest

from tests.cluster.rig import MIB, changes, controlled
from tests.lab import objects
from tests.lab.webhook import Webhook
from tests.support.programs import wait_for


def sized(request="256Mi", limit="256Mi"):
    return [objects.container(memory=request, limits={"memory": limit})]


def resources(shop):
    return shop.get("deployments", "web")["spec"]["template"]["spec"]["containers"][0]["resources"]


def kill_for_memory(rig, shop):
    """The pod dies before any sample, and is then deleted."""
    shop.await_rollout("web")
    pod = shop.pods("web")[0]
    shop.lab.kubelets.crash(pod, at=rig.now)
    shop.api.delete("pods", shop.name, pod["metadata"]["name"])
    wait_for(lambda: shop.pods("web"))
    rig.run(minutes=3)


def test_23_memory_is_raised_once_for_a_pod_that_is_gone(shop, start):
    shop.deploy("web", 1, controlled(max_memory="2Gi"), containers=sized())
    rig = start()
    kill_for_memory(rig, shop)
    rig.run(minutes=15, every=60)
    assert [(action.verb, action.memory) for action in rig.done()] == [("resize", 384 * MIB)]
    assert resources(shop) == {"requests": {"cpu": "1", "memory": "384Mi"}, "limits": {"memory": "384Mi"}}
    assert "rollout finished" in rig.reasons()


def test_24_memory_stops_at_its_ceiling_and_the_incident_stays_open(shop, start):
    shop.deploy("web", 1, controlled(max_memory="1Gi"), containers=sized("512Mi", "512Mi"))
    rig = start()
    for _ in range(4):
        kill_for_memory(rig, shop)
    assert resources(shop)["limits"] == {"memory": "1Gi"}
    assert "memory-ceiling" in rig.incidents() and not rig.done("scale")


def test_25_a_limit_is_not_scaled_past_the_limit_range(shop, start):
    limits = [{"type": "Container", "max": {"memory": "2Gi"}}]
    shop.create("limitranges", {"metadata": {"name": "range"}, "spec": {"limits": limits}})
    shop.deploy("web", 1, controlled(max_memory="8Gi"), containers=sized("256Mi", "1Gi"))
    rig = start()
    for _ in range(4):
        kill_for_memory(rig, shop)
    assert rig.service().memory > 1024 * MIB and resources(shop)["limits"] == {"memory": "2Gi"}
    shop.await_rollout("web")


def test_25_a_rollout_whose_surge_breaks_the_quota_is_not_begun(shop, start):
    shop.deploy("web", 2, controlled(max_memory="2Gi"), containers=sized())
    shop.create("resourcequotas", {"metadata": {"name": "quota"}, "spec": {"hard": {"limits.memory": "1Gi"}}})
    wait_for(lambda: shop.get("resourcequotas", "quota")["status"].get("used") == {"limits.memory": "512Mi"})
    rig = start()
    kill_for_memory(rig, shop)
    assert "quota of limits.memory has no room for it, with the rollout's 1 extra" in rig.reasons()
    assert not changes(shop)


def test_26_resizing_stops_when_admission_alters_the_size(lab, shop, start):
    shop.deploy("web", 1, controlled(max_memory="2Gi"), containers=sized())
    rig = start()
    old_size = {"op": "replace", "path": "/spec/containers/0/resources", "value": sized()[0]["resources"]}
    with Webhook(shop, [old_size]):
        kill_for_memory(rig, shop)
        shop.await_rollout("web")
        for restarts in (1, 2, 3):
            lab.kubelets.crash(shop.pods("web")[0], at=rig.now, restarts=restarts)
            rig.run(minutes=5, every=60)
    assert "would make no progress" in rig.notes()
    assert [action.verb for action in rig.done()] == ["resize"]


def test_27_a_scale_down_keeps_the_disruption_budget(shop, start):
    shop.deploy("web", 6, controlled())
    shop.create("poddisruptionbudgets", objects.budget("web", minAvailable=3))
    shop.load("web", 1.0)
    rig = start()
    rig.until(lambda: shop.replicas("web") == 3, seconds=60)
    rig.run(minutes=20, every=60)
    assert shop.replicas("web") == 3 and "a drain can evict none" in rig.notes()


@pytest.fixture
def pool(lab, shop):
    """Two nodes that only this test's pods use. Returns those pods' spec."""
    taint = {"key": "pool", "value": shop.name, "effect": "NoSchedule"}
    names = [f"{shop.name}-{letter}" for letter in "ab"]
    for name in names:
        lab.kubelets.add_node(name, labels={"pool": shop.name}, taints=[taint])
    yield {"nodeSelector": {"pool": shop.name}, "tolerations": [taint]}
    shop.clear()
    wait_for(lambda: not shop.api.list("pods", shop.name))
    for name in names:
        shop.api.delete("nodes", None, name)


def evictions(shop):
    return [one for one in changes(shop) if one["objectRef"].get("subresource") == "eviction"]


def test_28_a_lone_pod_is_evicted_only_after_another_is_ready(lab, shop, start, pool):
    shop.deploy("web", 1, controlled(), **pool)
    shop.create("poddisruptionbudgets", objects.budget("web", minAvailable=1))
    shop.load("web", 0.2)
    ailing = shop.pods("web")[0]["spec"]["nodeName"]
    lab.kubelets.set_node(ailing, Ready=True, MemoryPressure=True)
    pressure = {"key": "node.kubernetes.io/memory-pressure", "effect": "NoSchedule"}
    shop.api.patch("nodes", None, ailing, {"spec": {"taints": [*pool["tolerations"], pressure]}})
    rig = start()
    rig.until(lambda: rig.done("move"))
    assert [action.verb for action in rig.done()] == ["scale", "move"]
    assert not [one for one in changes(shop) if one["verb"] == "delete"]
    rig.until(lambda: f"was replaced on {shop.name}" in rig.notes())
    assert ailing not in {pod["spec"]["nodeName"] for pod in shop.pods("web")}


def test_29_nothing_is_evicted_without_a_destination(lab, shop, start, pool):
    shop.api.patch("nodes", None, f"{shop.name}-b", {"spec": {"unschedulable": True}})
    shop.deploy("web", 2, controlled(min_replicas=2, max_replicas=2), **pool)
    shop.load("web", 0.2)
    lab.kubelets.set_node(f"{shop.name}-a", Ready=True, MemoryPressure=True)
    start().run(minutes=10, every=60)
    assert not evictions(shop)


def test_29_a_pod_that_returns_to_its_node_ends_the_evictions(lab, shop, start, pool):
    home = {"key": "kubernetes.io/hostname", "operator": "In", "values": [f"{shop.name}-a"]}
    preferred = [{"weight": 100, "preference": {"matchExpressions": [home]}}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    tiny = [objects.container(cpu="10m")]
    shop.deploy(
        "web", 2, controlled(min_replicas=2, max_replicas=2), affinity=affinity, containers=tiny, **pool
    )
    shop.load("web", 0.002)
    lab.kubelets.set_node(f"{shop.name}-a", Ready=True, MemoryPressure=True)
    rig = start()
    rig.until(lambda: "back on" in rig.service().vetoes.get("move", ""))
    rig.run(minutes=30, every=60)
    assert len(evictions(shop)) == 1
