import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from django.db import OperationalError

from controlplane.gateway import writes
from controlplane.gateway.server import MAX_BODY
from tests.gateway.support import TOKEN

PIPELINE = [{"name": "build", "cpu": 1}, {"name": "lint", "cpu": 1}, {"name": "ship", "after": ["build"]}]


def states(app, dag):
    return [task.get("state", "waiting") for task in app.read(f"dag/{dag}")["entity"]["tasks"]]


def test_every_route_needs_the_token(app):
    calls = [
        ("GET", "resources"),
        ("POST", "operations"),
        ("GET", "operations/k"),
        ("POST", "operations/k/fence"),
    ]
    calls += [(method, "resources/tenant/shop") for method in ("GET", "PUT", "DELETE")]
    with httpx.Client(base_url=app.base_url, trust_env=False) as stranger:
        for method, path in calls:
            for header in ({}, {"Authorization": f"Bearer {TOKEN[:-1]}"}, {"Authorization": "Bearer"}):
                assert stranger.request(method, path, headers=header).status_code == 401
    assert app.read("tenant/shop")
    assert app.get("/operations/k").status_code == 404


def test_a_repeated_write_gets_its_first_answer_and_no_second_effect(app):
    request = app.offer("request/r", tenant="shop", cpu=1)
    first = app.write("k", request, "admit")
    after = app.read("request/r")
    again = app.write("k", request, "admit")
    assert (first.status_code, again.status_code, again.json()) == (200, 200, first.json())
    assert app.read("request/r") == after
    assert (after["entity"]["state"], after["operation"]) == ("admitted", "k")


def test_a_key_cannot_serve_another_write(app):
    request = app.offer("request/r", tenant="shop", cpu=1)
    app.write("k", request, "queue")
    assert app.write("k", app.read("request/r"), "admit").status_code == 409
    assert app.read("request/r")["entity"]["state"] == "queued"


@pytest.mark.parametrize("precondition", ["revision", "digest"])
def test_either_precondition_refuses_a_write(app, precondition):
    request = app.offer("request/r", tenant="shop", cpu=1)
    assert app.write("k", request | {precondition: "0"}, "admit").status_code == 412
    assert app.read("request/r") == request
    assert app.get("/operations/k").json()["state"] == "refused"


def test_a_revision_never_comes_back(app):
    first = app.offer("request/r", tenant="shop", cpu=1, offered_at=5)
    app.delete("/resources/request/r")
    second = app.offer("request/r", tenant="shop", cpu=1, offered_at=5)
    assert first["digest"] == second["digest"]
    assert app.write("k", first, "admit").status_code == 412


def test_of_writes_that_race_on_one_revision_one_wins(app):
    envelope = app.offer("envelope/e", cpu=1, max_cpu=100)
    with ThreadPoolExecutor(8) as pool:
        replies = list(
            pool.map(lambda n: app.write(f"k{n}", envelope, "set-envelope", before=1, cpu=n), range(2, 10))
        )
    codes = [reply.status_code for reply in replies]
    assert sorted(codes) == [200] + [412] * 7
    assert app.read("envelope/e")["entity"]["cpu"] == codes.index(200) + 2


def test_an_effect_and_its_key_commit_together(app, monkeypatch):
    def fail(record, result):
        raise OperationalError("the disk is full")

    request = app.offer("request/r", tenant="shop", cpu=1)
    with monkeypatch.context() as patch:
        patch.setattr(writes, "_conclude", fail)
        assert app.write("k", request, "admit").status_code == 503
    assert app.read("request/r") == request
    assert app.get("/operations/k").status_code == 404


def test_a_fenced_key_refuses_its_late_write(app):
    request = app.offer("request/r", tenant="shop", cpu=1)
    assert app.post("/operations/late/fence").json()["state"] == "refused"
    assert app.write("late", request, "admit").status_code == 412
    assert app.write("early", request, "admit").status_code == 200
    assert app.post("/operations/early/fence").json()["state"] == "applied"


def test_it_keeps_the_owners_limits_whatever_a_controller_asks(app):
    app.offer("request/advised", tenant="shop", cpu=1, mode="advise")
    app.offer("request/rejected", tenant="shop", cpu=1)
    app.offer("request/admitted", tenant="shop", cpu=1, state="admitted")
    app.offer("envelope/e", cpu=8, max_cpu=10, allocated_cpu=4)
    app.offer("dag/d", tenant="shop", tasks=PIPELINE, concurrency=1)
    assert app.decide("request/rejected", "reject").is_success
    for key, action, fields, cause in [
        ("request/advised", "admit", {}, "not opted in"),
        ("request/rejected", "admit", {}, "has had its decision"),
        ("request/admitted", "reject", {}, "already admitted"),
        ("envelope/e", "set-envelope", {"before": 8, "cpu": 11}, "between 4 and 10"),
        ("envelope/e", "set-envelope", {"before": 8, "cpu": 3}, "between 4 and 10"),
        ("dag/d", "mark-runnable", {"task": "ship"}, "dependencies"),
    ]:
        before = app.read(key)
        assert cause in app.decide(key, action, **fields).json()["detail"]
        assert app.read(key) == before
    assert app.decide("dag/d", "mark-runnable", task="build").is_success
    assert "already runs 1" in app.decide("dag/d", "mark-runnable", task="lint").json()["detail"]


def test_a_task_is_offered_for_admission_and_ends_with_its_request(app):
    app.offer("dag/d", tenant="shop", tasks=PIPELINE)
    for task in ("build", "lint"):
        app.decide("dag/d", "mark-runnable", task=task)
        assert "state" not in app.read(f"request/d:{task}")["entity"]
        app.decide(f"request/d:{task}", "admit")
    app.delete("/resources/request/d:build")
    app.delete("/resources/request/d:lint", params={"outcome": "failed"})
    assert states(app, "d") == ["done", "failed", "waiting"]
    app.decide("dag/d", "mark-runnable", task="ship")
    app.delete("/resources/request/d:ship")  # withdrawn before it was admitted, so it never ran
    assert states(app, "d") == ["done", "failed", "failed"]


def test_offering_again_does_not_undo_a_decision(app):
    app.offer("request/r", tenant="shop", cpu=1)
    app.decide("request/r", "admit")
    assert app.offer("request/r", tenant="shop", cpu=1)["entity"]["state"] == "admitted"


def test_a_listing_has_only_what_changed_since_its_cursor(app):
    app.offer("request/old", tenant="shop", cpu=1)
    first = app.get("/resources").json()
    app.offer("request/a/ü b%3F", tenant="shop", cpu=1)
    app.delete("/resources/request/old")
    second = app.get("/resources", params={"cursor": first["cursor"]}).json()
    assert (first["complete"], [one["name"] for one in first["resources"]]) == (True, ["shop", "old"])
    assert (second["complete"], second["removed"]) == (False, ["request/old"])
    assert [one["name"] for one in second["resources"]] == ["a/ü b?"]
    assert app.get("/resources", params={"cursor": "999999"}).json()["complete"]


def test_bad_input_gets_a_message_that_names_the_cause(app):
    def dag(*tasks):
        return {"tenant": "shop", "tasks": tasks}

    before = app.get("/resources").json()
    for key, body, cause in [
        ("request/r", {"tenant": "shop"}, "`cpu`"),
        ("request/r", {"tenant": "shop", "cpu": -1}, "`cpu` must be between"),
        ("request/r", {"tenant": "shop", "cpu": 1, "dedline": 5}, "no field `dedline`"),
        ("request/r", {"tenant": "shoe", "cpu": 1}, "no tenant called 'shoe'"),
        ("request/r", {"tenant": "shop", "cpu": 1, "vetoes": {"a": "\0"}}, "control character"),
        ("request/r", b"{", "truncated"),
        ("request/r", b'{"a":' + b"[" * 100_000, "nested too deeply"),
        ("request/" + "r" * 400, {"tenant": "shop", "cpu": 1}, "1 to 320"),
        ("service/s", {}, "The kinds are"),
        ("tenant/t", {"weight": 0}, "above zero"),
        ("dag/d", dag({"name": "a", "afer": ["b"]}), "no field `tasks.afer`"),
        ("dag/d", dag({"name": "a", "after": ["b"]}), "b, which does not exist"),
        ("dag/d", dag({"name": "a"}, {"name": "a"}), "two tasks"),
        ("dag/d", dag({"name": "a", "after": ["b"]}, {"name": "b", "after": ["a"]}), "wait for each other"),
    ]:
        reply = app.put(f"/resources/{key}", content=body if isinstance(body, bytes) else json.dumps(body))
        assert reply.status_code == 400 and cause in reply.json()["error"], reply.text
    assert app.write("", {"name": "r", "revision": "1", "digest": "1"}, "admit").status_code == 400
    assert app.write("k", {"name": "r", "revision": "1", "digest": "1"}, "restart").status_code == 400
    assert app.delete("/resources/tenant/shop", params={"failed": "true"}).status_code == 400
    assert app.put("/resources/tenant/t", content=b" " * (MAX_BODY + 1)).status_code == 413
    assert app.get("/resources").json() == before
