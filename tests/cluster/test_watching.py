"""Lists, watches and slow sources. Field cases 34 and 35."""

import json
import threading

import pytest

from controlplane.adapters.kubernetes import watch
from controlplane.adapters.kubernetes.client import Client, Resource
from controlplane.adapters.kubernetes.objects import Object
from tests.cluster.rig import changes, controlled
from tests.lab import objects
from tests.lab.proxy import Fate
from tests.lab.server import plain_server
from tests.support.programs import wait_for

EXPIRED = {"kind": "Status", "code": 410, "message": "too old"}


@pytest.fixture
def accounts(lab, namespace, proxy, monkeypatch):
    """A watch of six ServiceAccounts, listed two at a time."""
    monkeypatch.setattr(watch, "PAGE", 2)
    for number in range(5):
        namespace.create("serviceaccounts", {"metadata": {"name": f"account-{number}"}})
    client = Client.connect(lab.cluster.kubeconfig(server=proxy.url))
    made = watch.Watch(client, Resource("/api/v1", "serviceaccounts"), Object, namespace.name)
    yield made
    made.stop()


def names(watched):
    list(watched.drain())
    return {name for _, name in watched.items}


def test_a_list_whose_pages_expire_starts_again(accounts, proxy):
    failures = [(410, json.dumps(EXPIRED).encode())]
    proxy.rule = lambda request: failures.pop() if failures and "continue=" in request.path else Fate.PASS
    accounts.start()
    assert len(list(accounts.drain())) == 6 and not failures


@pytest.mark.parametrize("reply", [(410, EXPIRED), (200, {"type": "ERROR", "object": EXPIRED})])
def test_a_watch_that_has_fallen_behind_lists_again(reply, accounts, namespace, proxy):
    replies = [(reply[0], json.dumps(reply[1]).encode() + b"\n")]

    def expire(request):
        if "watch=" not in request.path or not replies:
            return Fate.PASS
        namespace.api.delete("serviceaccounts", namespace.name, "account-0")
        return replies.pop()

    proxy.rule = expire
    accounts.start()
    wait_for(lambda: "account-0" not in names(accounts) and not accounts.problem())
    namespace.create("serviceaccounts", {"metadata": {"name": "late"}})
    wait_for(lambda: "late" in names(accounts))


def test_34_a_silent_watch_times_out_and_nothing_is_changed_meanwhile(shop, start, proxy, monkeypatch):
    monkeypatch.setattr(watch, "WATCH_SECONDS", 1)
    monkeypatch.setattr(watch, "GRACE", 1.0)
    shop.deploy("web", 1, controlled())
    rig = start(server=proxy.url)
    rig.step()
    proxy.silent = True
    proxy.rule = lambda request: Fate.HANG if "limit=" in request.path else Fate.PASS
    monkeypatch.setattr(watch, "LIST_TIMEOUT", 1.0)
    rig.until(lambda: rig.controller.situation.snapshot.blind, catch_up=False)
    shop.load("web", 3.0)
    for _ in range(4):
        rig.step(catch_up=False)
    assert "cannot be trusted" in rig.reasons() and not changes(shop)
    proxy.silent, proxy.rule = False, lambda request: Fate.PASS
    rig.until(rig.done, catch_up=False)


def test_35_a_hundred_of_800_spike_while_a_query_hangs(shop, start):
    """The 700 quiet ones are paused at zero here, to spare the lab their pods.

    The benchmark runs them all.
    """
    tiny, busy = [objects.container(cpu="100m", memory="1Mi")], [f"web-{number}" for number in range(100)]
    for number in range(800):
        made = objects.deployment(
            f"web-{number}", int(number < 100), controlled(max_replicas=2), containers=tiny
        )
        shop.create("deployments", made | {"spec": made["spec"] | {"paused": number >= 100}})
    wait_for(
        lambda: sum(pod["status"]["phase"] == "Running" for pod in shop.api.list("pods", shop.name)) == 100,
        timeout=200,
        every=0.5,
    )

    asked, never = threading.Event(), threading.Event()
    with plain_server(lambda request: asked.set() or never.wait()) as stuck:
        rig = start(prometheus=stuck, polls=True, interval="200ms")
        asked.wait()
        for name in busy:
            shop.load(name, 0.3)
        wait_for(
            lambda: rig.loop.wait(0.2) or rig.loop.tick() or len(rig.done()) == 100, timeout=200, every=0
        )
    assert {action.name for action in rig.done()} == {f"{shop.name}/{name}" for name in busy}
    assert rig.loop.longest_wait > 0
