"""Field cases 1-9: bad data, and pods of unusual shapes."""

import math

import numpy as np
import pytest

from controlplane.adapters.kubernetes.quantity import quantity
from tests.cluster.rig import MIB, changes, controlled
from tests.lab import objects
from tests.support.programs import wait_for

GAUGE = "offered_per_second"


def test_1_an_empty_answer_removes_no_pod_and_a_real_zero_may(shop, with_prometheus):
    shop.deploy("web", 20, controlled(pod_rps=100, max_replicas=20))
    rates = [1950] * 8 + [None] * 44 + [0] * 400
    query = f"last_over_time({GAUGE}[20s])"
    rig = with_prometheus((GAUGE, {"deployment": "web"}, rates), requests_query=query)
    rig.run(minutes=3)
    for _ in range(19):
        rig.step(30)
        assert rig.service().measured(rig.now) is None
    assert "request rate is missing" in rig.notes()
    assert any("requests query gives no value" in text for _, text, _ in rig.events)
    assert not changes(shop)
    rig.until(lambda: shop.replicas("web") < 20, seconds=30)


def test_1_cpu_stands_in_for_missing_requests_but_only_to_grow(shop, with_prometheus):
    shop.deploy("web", 4, controlled())
    shop.load("web", 2.6)
    query = f"last_over_time({GAUGE}[20s])"
    rig = with_prometheus((GAUGE, {"deployment": "web"}, [260] * 8), requests_query=query)
    rig.run(minutes=3)
    assert rig.service().pod_capacity == pytest.approx(80)
    shop.load("web", 0.1)
    rig.run(minutes=20, every=60)
    assert all(action.replicas > action.before for action in rig.done()) and "CPU stands in" in rig.notes()
    shop.load("web", 8.0)
    rig.until(lambda: shop.replicas("web") >= 10)


def test_2_values_that_are_not_finite_are_missing(shop, with_prometheus):
    shop.deploy("web", 5, controlled(pod_rps=100, max_replicas=5))
    rates = [450] * 4 + [math.nan] * 30 + [math.inf] * 30 + [-math.inf] * 30
    rig = with_prometheus((GAUGE, {"deployment": "web"}, rates), requests_query=GAUGE, latency_query=GAUGE)
    rig.step()
    assert rig.service().usage.demand == 450
    for _ in range(22):
        rig.step(60)
        assert rig.service().usage is None
    assert not changes(shop)
    assert all(np.isfinite([one.low, one.high]).all() for one in rig.controller.predictor.forecasts.values())


def test_3_a_counter_that_restarts_is_no_spike(shop, with_prometheus, proxy):
    shop.deploy("web", 1, controlled())
    labels = {"pod": shop.pods("web")[0]["metadata"]["name"], "container": "app"}
    proxy.rule = lambda request: (404, b"{}") if "metrics.k8s.io" in request.path else None
    counter = ("container_cpu_usage_seconds_total", labels, [1000, 1015, 3, 18])
    rig = with_prometheus(counter, step=30, server=proxy.url)
    for _ in range(3):
        rig.step(30)
        assert 0 < rig.service().usage.demand <= 0.5
    assert not changes(shop)


def test_4_memory_is_counted_once(shop, with_prometheus, proxy):
    shop.deploy("web", 1, containers=[objects.container("app"), objects.container("proxy")])
    pod = shop.pods("web")[0]["metadata"]["name"]
    proxy.rule = lambda request: (404, b"{}") if "metrics.k8s.io" in request.path else None
    series = [
        (name, {"pod": pod, "container": container, "job": job}, values)
        for job in ("kubelet", "cadvisor")
        for container, size in (("app", 300), ("proxy", 100), ("", 400))
        for name, values in (
            ("container_memory_working_set_bytes", [size * MIB] * 4),
            ("container_cpu_usage_seconds_total", [0, 1, 2, 3]),
        )
    ]
    rig = with_prometheus(*sorted(series, key=lambda one: one[0]), server=proxy.url)
    rig.step(45)
    assert rig.service().usage.memory == 400 * MIB


def test_5_every_spelling_of_a_quantity():
    spellings = ["1e3", "129e6", "129M", "123Mi", "128974848000m", "131072k", "100n", "1E", "1E3"]
    assert list(map(quantity, spellings)) == [
        1e3,
        129e6,
        129e6,
        128974848,
        128974848,
        131072e3,
        1e-7,
        1e18,
        1e3,
    ]
    for bad in ("12x", "", "NaN", "Infinity", "-1", "1e999999999"):
        with pytest.raises(ValueError, match="not a quantity"):
            quantity(bad)


def test_5_a_bad_quantity_harms_only_its_own_workload(shop, start):
    for name, annotations in (
        ("web", controlled()),
        ("sampled", controlled()),
        ("typed", controlled(max_memory="12x")),
    ):
        shop.deploy(name, 1, annotations)
        shop.load(name, 3.0)
    shop.load("sampled", lambda pods: {pod["metadata"]["name"]: "12x" for pod in pods})
    rig = start()
    rig.until(rig.done)
    assert {action.name for action in rig.done()} == {f"{shop.name}/web"}
    assert rig.service("sampled").usage is None
    assert "max-memory must be a quantity" in rig.notes("typed")


def test_6_a_job_with_the_same_labels_is_not_counted(shop, start):
    shop.deploy("web", 2, controlled(min_replicas=2))
    shop.create("jobs", objects.job("web"))
    wait_for(lambda: len(shop.pods("web")) == 3)
    shop.load(
        "web",
        lambda pods: {
            p["metadata"]["name"]: 9 if "job-name" in p["metadata"]["labels"] else 0.05 for p in pods
        },
    )
    rig = start()
    rig.run(minutes=2)
    assert (rig.service().usage.demand, len(rig.service().pods)) == (pytest.approx(0.1), 2)
    assert not changes(shop)


def _each_uses(shop, **cores):
    used = {name: (amount, 32 * MIB) for name, amount in cores.items()}
    shop.load("web", lambda pods: {pod["metadata"]["name"]: used for pod in pods})


def _utilisation(service):
    return 0.8 * service.usage.demand / service.ready / service.pod_capacity


def test_7_a_sidecar_without_a_request_is_named_and_does_not_stop_scaling(shop, start):
    shop.deploy(
        "web", 2, controlled(), containers=[objects.container(cpu="500m"), objects.container("proxy", None)]
    )
    _each_uses(shop, app=0.45, proxy=0.3)
    rig = start(apply=False)
    rig.step()
    assert _utilisation(rig.service()) == pytest.approx(0.9)
    assert "Container proxy has no CPU request" in rig.notes()
    assert any(verdict.opinion.action.replicas > 2 for verdict in rig.verdicts if verdict.code == "read-only")


def test_8_native_sidecars_count_and_an_init_step_only_for_fit(shop, start):
    init = [objects.container("setup", "2"), objects.container("mesh", "250m", restartPolicy="Always")]
    shop.deploy("web", 1, containers=[objects.container(cpu="500m")], initContainers=init)
    _each_uses(shop, app=0.4, mesh=0.2)
    rig = start()
    rig.step()
    assert (_utilisation(rig.service()), rig.service().cpu) == (pytest.approx(0.8), 2)


def test_9_pod_level_requests_are_used_and_not_resized(shop, start):
    bare = [objects.container(cpu=None, memory=None)]
    shop.deploy("web", 1, controlled(max_cpu=4), containers=bare, resources={"requests": {"cpu": "2"}})
    _each_uses(shop, app=1.0)
    rig = start()
    rig.step()
    assert _utilisation(rig.service()) == pytest.approx(0.5)
    assert "pod as a whole" in rig.service().vetoes["resize"]
