"""The client, and the real roles deciding through it."""

import logging

import httpx
import msgspec
import pytest

from controlplane.adapters.gateway import gateway_backend
from controlplane.contracts.actions import Admit, Place
from controlplane.contracts.addresses import check_gateway
from controlplane.contracts.backend import Proof, Reply
from controlplane.contracts.entities import Mode, Node, Resident, Service, Tenant, Usage
from controlplane.contracts.errors import InputError
from controlplane.contracts.snapshot import World
from controlplane.execution.controller import Controller
from controlplane.policy.roles import specialists
from tests.gateway.support import TOKEN, backend_at, operation_for
from tests.support.programs import wait_for


class Cluster(World):
    """Only observed: a shop of 4 cores on one node."""

    def __init__(self):
        super().__init__()
        usage = Usage(at=0, demand=50)
        self.put(
            Service(
                name="shop/web", tenant="shop", mode=Mode.CONTROL, replicas=4, ready=4, cpu=1, usage=usage
            )
        )
        self.put(Tenant(name="shop", cpu_limit=6, allocated_cpu=4))
        self.put(Node(name="n", cpu=8, memory=1e9))

    def observe(self):
        return self.snapshot(0.0)


def test_four_roles_take_work_from_offer_to_node(app):
    app.offer("tenant/shop", envelope="pool")
    app.offer("envelope/pool", cpu=1, max_cpu=20)
    app.offer("node/n", cpu=8, memory=1e9)
    app.offer("request/report", tenant="shop", cpu=3, needs_placement=True)
    app.offer("request/late", tenant="shop", cpu=1, deadline=1)
    app.offer(
        "dag/etl", tenant="shop", tasks=[{"name": "load", "cpu": 2}, {"name": "sum", "after": ["load"]}]
    )
    with backend_at(app.url) as backend:
        controller = Controller(backend, specialists(), may_write=True)
        controller.tick()
        assert set(+controller.selected) == set("BCEH")
        assert app.read("pod/report")["node"] == "n"
        assert app.read("request/late")["rejected"]
        assert app.read("request/etl:load")["entity"]["state"] == "admitted"
        assert app.read("request/etl:sum") is None
        seen = backend.observe()
        assert (seen.tenants["shop"].allocated_cpu, seen.nodes["n"].allocated_cpu) == (5, 3)
        assert seen.envelopes["pool"].cpu >= 5.5 and seen.envelopes["pool"].admitted_cpu == 5

        app.delete("/resources/request/etl:load")
        app.delete("/resources/request/report")
        backend.mirror.refresh()
        controller.tick()
        assert app.read("request/etl:sum")["entity"]["state"] == "admitted"
        assert backend.observe().nodes["n"].allocated_cpu == 0


def test_it_reads_sends_once_and_reads_again(app, wire):
    request, calls = app.offer("request/r", tenant="shop", cpu=1), []
    with backend_at(wire.url) as backend:
        operation = operation_for(backend.observe(), Admit("r"))
        wire.on_write = wire.on_other = lambda one: (
            calls.append((one.command, one.path, one.body)) or wire.send(one)
        )
        backend.apply(operation)
        backend.verify(operation)
    read = ("GET", "/v1/resources/request/r")
    assert [call[:2] for call in calls[:3]] == [read, ("POST", "/v1/operations"), read]
    assert (
        msgspec.json.decode(calls[1][2]).items()
        >= {key: request[key] for key in ("revision", "digest")}.items()
    )
    assert wire.keys == [operation.id]


def test_a_target_that_changed_is_not_even_written_to(app, wire):
    app.offer("request/r", tenant="shop", cpu=1)
    with backend_at(wire.url) as backend:
        operation = operation_for(backend.observe(), Admit("r"))
        app.decide("request/r", "queue")
        assert backend.apply(operation).reply is Reply.REFUSED
        assert backend.observe().requests["r"].state == "queued"
    assert not wire.keys


def test_a_write_is_proved_after_its_target_is_gone(app, wire):
    app.offer("request/r", tenant="shop", cpu=1)
    wire.on_write = wire.lose_reply
    with backend_at(wire.url) as backend:
        operation = operation_for(backend.observe(), Admit("r"))
        assert backend.apply(operation).reply is Reply.UNKNOWN
        app.delete("/resources/request/r")
        assert backend.verify(operation).proof is Proof.APPLIED


@pytest.mark.parametrize("status", [404, 200, 502])
def test_another_servers_answer_proves_nothing(app, wire, status):
    app.offer("request/r", tenant="shop", cpu=1)
    with backend_at(wire.url) as backend:
        operation = operation_for(backend.observe(), Admit("r"))
        wire.on_other = lambda request: httpx.Response(
            status, json={"error": request.headers["Authorization"]}
        )
        finding = backend.verify(operation)
    assert finding.proof is Proof.UNREADABLE
    assert TOKEN not in finding.detail


def test_an_unknown_write_holds_its_capacity_until_it_is_disproved(app, wire):
    app.offer("request/r", tenant="shop", cpu=2)
    wire.on_write = lambda request: None
    with backend_at(wire.url, Cluster()) as backend:
        operation = operation_for(backend.observe(), Admit("r"))
        backend.apply(operation)
        assert backend.observe().tenants["shop"].allocated_cpu == 6
    with backend_at(wire.url, Cluster()) as successor:
        successor.verify(operation)
        assert successor.observe().tenants["shop"].allocated_cpu == 6
        successor.fence(operation)
        successor.verify(operation)
        assert successor.observe().tenants["shop"].allocated_cpu == 4


def test_a_placed_pod_counts_once_before_and_after_the_cluster_sees_it(app):
    cluster = Cluster()
    app.offer("pod/shop/p", tenant="shop", cpu=3)
    with backend_at(app.url, cluster) as backend:
        operation = operation_for(backend.observe(), Place("shop/p", "n"))
        backend.apply(operation)
        backend.verify(operation)
        assert backend.observe().nodes["n"].allocated_cpu == 3
        resident = Resident(pod="p", tenant="shop", cpu=3)
        cluster.put(Node(name="n", cpu=8, memory=1e9, allocated_cpu=3, residents=(resident,)))
        assert backend.observe().nodes["n"].allocated_cpu == 3


def test_an_envelope_takes_the_place_of_the_clusters_limit(app):
    with backend_at(app.url, Cluster()) as backend:
        assert backend.observe().tenants["shop"].cpu_limit == 6
        app.offer("tenant/shop", envelope="pool", reserved_cpu=5)
        app.offer("envelope/pool", cpu=6, max_cpu=20)
        backend.mirror.refresh()
        seen = backend.observe()
    assert seen.tenants["shop"].cpu_limit is None
    assert (seen.envelopes["pool"].allocated_cpu, seen.envelopes["pool"].reserved_cpu) == (4, 1)
    assert "service" not in seen.changed


def test_an_outage_stops_only_what_goes_through_the_gateway(app, wire):
    app.offer("request/r", tenant="shop", cpu=1)
    with backend_at(wire.url, Cluster()) as backend:
        wire.on_other = lambda request: None
        backend.mirror.refresh()
        seen = backend.observe()
        assert seen.blind is None and not seen.services["shop/web"].vetoes
        assert "no reply from the gateway" in seen.requests["r"].vetoes["admit"]
        app.offer("request/s", tenant="shop", cpu=1)
        app.delete("/resources/request/r")
        wire.on_other = wire.send
        backend.mirror.refresh()
        assert {name: one.vetoes for name, one in backend.observe().requests.items()} == {"s": {}}


def test_a_run_for_one_namespace_decides_nothing_elsewhere(app):
    app.offer("tenant/bank")
    app.offer("envelope/shared", cpu=1, max_cpu=9)
    for tenant in ("shop", "bank"):
        app.offer(f"request/{tenant}", tenant=tenant, cpu=1)
    with backend_at(app.url, namespace="shop") as backend:
        seen = backend.observe()
    assert (list(seen.tenants), list(seen.requests), list(seen.envelopes)) == (["shop"], ["shop"], [])


def test_it_follows_the_gateway_by_itself_and_never_logs_the_token(app, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("GATEWAY_TOKEN", f"{TOKEN}\n")
    with gateway_backend(f"{app.url}/v1/", None) as backend:
        app.offer("request/r", tenant="shop", cpu=1)
        wait_for(lambda: backend.observe().requests)
    assert caplog.text and TOKEN not in caplog.text


def test_a_wrong_token_is_an_error_at_the_start_but_not_for_a_resumed_run(app, monkeypatch):
    monkeypatch.setenv("GATEWAY_TOKEN", "not-the-token-of-this-gateway")
    with pytest.raises(InputError, match=r"401.*GATEWAY_TOKEN"), gateway_backend(app.url, None):
        pass
    with gateway_backend(app.url, None, patient=True) as backend:
        assert "401" in backend.observe().blind


@pytest.mark.parametrize(
    "url", ["localhost:1", "ftp://h", "http://", "http://h:x", "http://u:secret@h", "http://h/?token=secret"]
)
def test_a_bad_address_is_refused_and_not_echoed(url):
    with pytest.raises(InputError) as refusal:
        check_gateway(url)
    assert "secret" not in str(refusal.value)
