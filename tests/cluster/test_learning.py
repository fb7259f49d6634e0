"""What is read from Prometheus with no configuration, and what is learned of a service."""

import math

import httpx
import msgspec
import numpy as np
import pytest

from controlplane.adapters.kubernetes.annotations import Settings, read_settings
from controlplane.adapters.kubernetes.gauge import Gauge, Startups
from controlplane.adapters.kubernetes.load import Load, measure
from controlplane.adapters.kubernetes.objects import Meta, Pod
from controlplane.contracts.samples import Sample, Traffic, Use
from tests.cluster.rig import controlled
from tests.lab import objects
from tests.lab.api import stamp
from tests.lab.server import plain_server
from tests.support.prometheus import running_prometheus

DAY = 86400


@pytest.mark.parametrize("scrape", [15, 60])
def test_the_usual_metrics_are_found_and_counted_once(scrape, shop, with_prometheus):
    shop.deploy("web", 2)
    shop.load("web", 1.0)
    seconds, pods = np.arange(20) * scrape, [pod["metadata"]["name"] for pod in shop.pods("web")]
    places = [{"pod": pod, "job": job} for pod in pods for job in ("one", "two")]
    counters = [
        ("http_requests_total", {**place, "code": code}, rate * seconds)
        for place in places
        for code, rate in (("200", 99), ("503", 1))
    ]
    buckets = [
        ("http_request_duration_seconds_bucket", {**place, "le": le}, rate * seconds)
        for place in places
        for le, rate in (("0.1", 99), ("+Inf", 100))
    ]
    rig = with_prometheus(*counters, *buckets, step=scrape, past=4 * scrape, apply=False)
    rig.step(5)
    service = rig.service()
    measured = (service.usage.demand, service.usage.served_share, service.usage.latency, service.pod_capacity)
    assert measured == pytest.approx((200, 0.99, 0.1, 160))
    assert (service.unit, service.usage.at) == ("req/s", rig.now - 5)


def test_history_is_loaded_at_the_start(shop, with_prometheus):
    shop.deploy("web", 2, controlled(pod_rps=100))
    rates = 100 + 50 * np.sin(np.arange(3 * 1440 + 5) * 2 * math.pi / 1440)
    rig = with_prometheus(
        ("offered", {"app": "web"}, rates), step=60, past=3 * DAY, requests_query="offered", apply=False
    )
    rig.cluster.history.loaded.wait()
    rig.step(catch_up=False)
    rig.step(catch_up=False)
    (model,) = rig.controller.predictor.report().models
    assert model.provenance.end - model.provenance.start > 2.9 * DAY


def test_prometheus_may_go_and_come_back(shop, start, tmp_path):
    shop.deploy("web", 2, controlled(pod_rps=100))
    running, form = [], {"Content-Type": "application/x-www-form-urlencoded"}

    def front(request):  # one address for each Prometheus in turn, as a Service gives
        request.close_connection = not running
        for url in running:
            reply = httpx.post(url + request.path, content=request.body, headers=form, trust_env=False)
            request.reply(reply.status_code, reply.content)

    with plain_server(front) as address:
        query = 'label_replace(vector(150), "deployment", "web", "", "")'
        rig = start(prometheus=address, requests_query=query, apply=False)
        for _ in range(2):
            rig.step()
            assert rig.service().usage is None
            with running_prometheus(tmp_path) as url:
                running.append(url)
                rig.step()
                running.clear()
            assert rig.service().usage.demand == 150
    told = [kind for kind, text, _ in rig.events if "requests query" in text]
    assert told == ["source-failed", "source-restored"] * 2


def feed(gauge, settings, minute, rate, cores, pods=4, latency=None, saturated=False):
    at = 60.0 * minute
    load = None if cores is None else Load(at, cores, pods, None, saturated, False)
    gauge.update(load, Traffic(at, rate, None, latency), settings, 0.8, pods, at)
    return gauge.capacity(settings, 0.8)


def test_capacity_is_learned_from_busy_times_and_falls_at_once_when_requests_get_dearer():
    gauge, plain = Gauge(), Settings()
    for minute in range(600):
        rate = 300 if minute < 120 else 5
        capacity = feed(gauge, plain, minute, rate, 0.2 + rate / 100)
    assert capacity == pytest.approx(75, rel=0.05)
    assert feed(gauge, plain, 600, 100, 3.2) == pytest.approx(25)


def test_offered_load_that_saturated_pods_do_not_serve_adds_no_capacity():
    gauge, plain = Gauge(), Settings()
    feed(gauge, plain, 0, 200, 2.0)
    assert {feed(gauge, plain, minute, 2000, 4.0, saturated=True) for minute in range(1, 30)} == {80}


def test_a_pod_is_full_at_its_latency_objective():
    gauge, settings = Gauge(), Settings(latency_slo=0.2)
    for minute, rate in enumerate(range(100, 260, 10)):
        capacity = feed(gauge, settings, minute, rate, rate / 1000, latency=0.1 if rate <= 200 else 0.5)
    assert 45 <= capacity <= 50


def test_a_slow_dependency_does_not_scale_a_service_without_end():
    gauge, settings, pods = Gauge(), Settings(latency_slo=0.2), 4
    feed(gauge, settings, 0, 200, 2.0, latency=0.1)
    for minute in range(1, 300):
        pods = math.ceil(200 / feed(gauge, settings, minute, 200, 2.0, pods, latency=5.0))
    assert pods <= 9


def test_the_start_up_time_is_learned_from_pods():
    startups = Startups()
    for number, took in enumerate([40, 45, 50, 44, 3 * DAY]):
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": stamp(1e9 + took)}
        pod = {
            "metadata": {"uid": str(number), "creationTimestamp": stamp(1e9)},
            "status": {"conditions": [ready]},
        }
        startups.notice(msgspec.convert(pod, Pod))
    assert startups.usual == 50


@pytest.mark.parametrize("typed", ["99.9", "99.9%", " 99,9 % ", "0.999"])
def test_an_objective_may_be_typed_in_any_usual_way(typed):
    assert read_settings(Meta(annotations=controlled(slo=typed))).slo == 0.999


@pytest.mark.parametrize(
    "wrong",
    [
        {"slo": "100"},
        {"slo": "nan"},
        {"max_replicas": "0"},
        {"max_replica": "5"},
        {"startup": "60"},
        {"max_memory": "512m"},
        {"timezone": "../x"},
        {"timezone": "Europe"},
        {"pod_rps": "inf"},
    ],
)
def test_a_wrong_annotation_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong)).replace("_", "-")):
        read_settings(Meta(annotations=controlled(**wrong)))


def test_samples_from_before_a_pod_left_are_doubted_and_a_limit_makes_them_a_lower_bound():
    manifest = objects.template("web", [objects.container(limits={"cpu": "1"})])
    pod = msgspec.convert(manifest | {"status": {"phase": "Running"}}, Pod)

    def load(cores, left_at):
        return measure([pod], {pod.key: Sample(1e9, 30, {"app": Use(cores, None)})}, (), left_at, 1e9)

    assert load(0.5, left_at=1e9 - 20).doubted and not load(0.5, left_at=1e9 - 40).doubted
    assert load(0.98, left_at=0).saturated and not load(0.9, left_at=0).saturated
