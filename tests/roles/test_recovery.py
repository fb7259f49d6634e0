"""G forms hypotheses, and A corroborates and routes them."""

import pytest
from msgspec.structs import replace

from controlplane.contracts.actions import MIB, Move, Resize, Restart, Scale
from controlplane.contracts.entities import OomKill, Replica, Usage
from controlplane.contracts.forecast import Risk
from tests.roles.desk import NOW, Desk, Wants, node, service

BOUNDS = (128.0 * MIB, 1024.0 * MIB)


def crashing(restarts, **fields):
    pods = (Replica(name="web-0", ready=False, crash_looping=True, restarts=restarts), Replica(name="web-1"))
    return service(replicas=2, **{"demand": 1.0, "ready": 1, "pods": pods} | fields)


def killed(memory=512, died_at=None, **fields):
    oom = OomKill(at=NOW, memory=(died_at or memory) * MIB)
    return service(**{"memory": memory * MIB, "oom": oom, "memory_bounds": BOUNDS} | fields)


def test_a_hypothesis_stays_one_until_later_evidence_confirms_it():
    desk = Desk(crashing(2)).later(times=5)
    assert [(one.topic, one.confirmed) for one in desk.advice("G")] == [("crash-loop", False)]
    assert not desk.actions("A")

    desk.put(crashing(3))
    (hypothesis,), (restart,) = desk.advice("G"), desk.proposals("A")
    assert hypothesis.confirmed
    assert (restart.action, restart.recovery, restart.parents) == (Restart("web"), True, (hypothesis.id,))


def test_a_hypothesis_is_dropped_with_its_symptom():
    desk = Desk(crashing(2)).put(service()).put(crashing(3))
    assert [one.confirmed for one in desk.advice("G")] == [False]


def test_evidence_is_scoped_to_the_service_and_its_nodes():
    desk = Desk(service(on=["n1"]), service("other", on=["n2"]), node("n1", pressure=True), node("n2"))
    assert [one.evidence for one in desk.advice("G")] == [("service/web", "node/n1")]


def test_restarts_are_bounded_and_then_the_incident_stays_open():
    desk = Desk(crashing(2))
    for ago in (2000, 1000):
        desk.guards.note_write(Restart("web"), NOW - ago)
    desk.put(crashing(3))
    assert (desk.actions("A"), desk.incidents("A")) == ([], ["restart-limit"])


def test_a_crashing_rollout_is_reported_and_not_restarted():
    desk = Desk(crashing(2, rolling_out=True)).put(crashing(3, rolling_out=True))
    assert (desk.actions("A"), desk.incidents("A")) == ([], ["failing-rollout"])


def test_pods_that_fail_under_overload_get_company_and_no_restart():
    desk = Desk(crashing(2, demand=6.0), rule=Wants(8)).put(crashing(3, demand=6.0))
    (growth,) = desk.proposals("D")
    assert (growth.action, growth.recovery) == (Scale("web", 2, 8), True)
    assert not desk.actions("A")


@pytest.mark.parametrize("usage", [None, Usage(at=NOW, demand=0.1, memory=10 * MIB)])
def test_a_fresh_kill_raises_memory_through_d_although_use_has_fallen(usage):
    desk = Desk(killed(usage=usage))
    (routed,), (resize,) = desk.advice("A"), desk.proposals("D")
    assert (routed.to, resize.parents, resize.recovery) == ("D", (routed.id,), True)
    assert resize.action == Resize("web", 1.0, 512 * MIB, 1.0, 768 * MIB)
    assert not desk.actions("A")


def test_a_kill_counts_once_and_only_while_it_is_fresh():
    assert not Desk(killed(768, died_at=512)).actions("D")
    assert not Desk().later(700).put(killed()).later().actions("D")


def test_a_rollout_that_runs_out_of_memory_does_not_block_its_cure():
    assert [one.memory for one in Desk(killed(rolling_out=True)).actions("D")] == [768 * MIB]


def test_memory_stops_at_the_ceiling_and_at_the_largest_node():
    assert [one.memory for one in Desk(killed(900)).actions("D")] == [1024 * MIB]
    assert [one.memory for one in Desk(killed(), node(memory=600 * MIB)).actions("D")] == [600 * MIB]


@pytest.mark.parametrize(("bounds", "incident"), [(BOUNDS, "memory-ceiling"), (None, "memory-fixed")])
def test_at_the_ceiling_the_incident_stays_open_and_replicas_are_no_substitute(bounds, incident):
    desk = Desk(killed(1024, ready=0, memory_bounds=bounds), rule=Wants(8)).later(times=4)
    assert (desk.actions("D"), desk.actions("A"), desk.incidents("D")) == ([], [], [incident])


def test_real_load_still_adds_replicas_at_the_memory_ceiling():
    assert Desk(killed(1024, demand=6.0), rule=Wants(12)).actions("D") == [Scale("web", 4, 6)]


def watch_memory(mebibytes, demands=None, **fields):
    desk = Desk()
    for minute, memory in enumerate(mebibytes):
        desk.now += 60
        usage = Usage(at=desk.now, demand=demands[minute] if demands else 2.0, memory=memory * MIB)
        desk.put(service(**{"usage": usage, "memory_limit": 512.0 * MIB} | fields))
    return desk


def test_a_leak_is_restarted_before_it_kills():
    assert not watch_memory(range(400, 450, 10)).actions("A")
    assert watch_memory(range(400, 460, 10)).actions("A") == [Restart("web")]


@pytest.mark.parametrize(
    "story",
    [
        {"mebibytes": [400, 430, 420, 450, 440, 470]},
        {"mebibytes": range(100, 106)},
        {"mebibytes": range(400, 460, 10), "demands": [1, 1.4, 1.8, 2.2, 2.6, 3]},
        {"mebibytes": range(400, 460, 10), "memory_limit": None},
    ],
    ids=["unsteady", "far from the limit", "follows the load", "no limit"],
)
def test_other_memory_growth_is_no_leak(story):
    assert not watch_memory(**story).advice("G")


def test_a_stranded_pod_is_routed_to_e():
    web = service(replicas=2, demand=0.5, on=["n1", "n2"], ready=1)
    web = replace(web, pods=(replace(web.pods[0], ready=False), web.pods[1]))
    desk = Desk(web, node("n1", ready=False), node("n2"))
    (move,) = desk.proposals("E")
    assert (move.action, move.recovery) == (Move("web", "web-0", "n1", "n2"), True)
    assert move.parents[0] in [one.id for one in desk.advice("A")]


def test_a_cordoned_node_is_left_to_its_operator():
    assert not Desk(service(), node(ready=False), node("n2")).later(times=3).advice("G")


@pytest.mark.parametrize("trouble", [{"pressure": True}, {}])
def test_a_lone_pod_gets_a_ready_spare_before_it_is_moved(trouble):
    risks = {} if trouble else {"node/n1": Risk(node_failure=0.8)}
    lone = service(replicas=1, demand=0.5, min_available=1)
    desk = Desk(lone, node("n1", **trouble), node("n2"), risks=risks).later()
    assert (desk.actions("D"), desk.actions("E")) == ([Scale("web", 1, 2)], [])

    desk.put(service(replicas=2, demand=0.5, min_available=1, on=["n1", "n2"]))
    assert (desk.actions("D"), desk.actions("E")) == ([], [Move("web", "web-0", "n1", "n2")])


def test_spares_at_most_double_a_service_when_every_node_ails():
    desk = Desk(service(replicas=6, demand=3.0), node(pressure=True)).later(times=3)
    assert (desk.actions("D"), desk.incidents("E")) == ([], ["no-destination"])
