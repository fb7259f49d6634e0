"""Role E, and F's advice to it."""

import pytest
from msgspec.structs import replace

from controlplane.contracts.actions import Move, Place
from controlplane.contracts.entities import Constraints, Resident
from controlplane.contracts.forecast import Risk
from tests.roles.desk import NOW, Desk, node, service, tenant, waiting_pod

RULES = Constraints(node_labels={"disk": "ssd"}, tolerations=("spot",), one_per_node=True)
FAST = {"labels": {"disk": "ssd"}}


@pytest.mark.parametrize(
    "flaw",
    [
        {"ready": False},
        {"allocated_cpu": 7.5},
        {"memory": 1.0},
        {"taints": ("gpu",)},
        {"labels": {}},
        {"residents": (Resident(pod="web-0", tenant="shop", service="web"),)},
    ],
)
def test_an_unfit_node_is_never_chosen(flaw):
    pod = waiting_pod(service="web", memory=2.0, constraints=RULES)
    desk = Desk(service(on=[None]), pod, node("a", **FAST | flaw))
    assert not desk.actions("E") and "No node fits pod: one node " in desk.holds("E")[0].reason
    assert desk.later(60).incidents("E") == ["unschedulable"]
    assert desk.put(node("b", allocated_cpu=7, taints=("spot",), **FAST)).actions("E") == [Place("pod", "b")]


@pytest.mark.parametrize(
    ("tempting", "risks"),
    [
        ({"zone": "east"}, {}),
        ({"pressure": True}, {}),
        ({"cpu_used": 7.9, "measured_at": NOW}, {}),
        ({}, {"node/a": Risk(node_failure=0.4)}),
    ],
    ids=["same zone", "pressure", "busy", "at risk"],
)
def test_an_emptier_node_loses_to_a_safer_one(tempting, risks):
    nodes = (
        node("a", **tempting),
        node("b", zone="west", allocated_cpu=4),
        node("home", zone="east", allocated_cpu=8),
    )
    desk = Desk(service(on=["home"]), waiting_pod(service="web"), *nodes, risks=risks)
    assert desk.actions("E") == [Place("pod", "b")]


def test_the_one_node_that_fits_is_found_among_hundreds():
    nodes = [node(f"n{number}", allocated_cpu=8 * (number != 217)) for number in range(300)]
    assert Desk(waiting_pod(), *nodes).actions("E") == [Place("pod", "n217")]


def contended(neighbour="media", used=6.9, demand=2.0):
    residents = (
        Resident(pod="web-0", tenant="shop", service="web", cpu=1, cpu_used=0.8),
        Resident(pod="hog", tenant=neighbour, cpu=1, cpu_used=used),
    )
    shared = node("n1", residents=residents, measured_at=NOW, cpu_used=used and used + 0.8)
    return Desk(service(on=["n1", "n2", "n2", "n2"], demand=demand), tenant("media"), shared, node("n2"))


def test_f_advises_e_which_moves_the_victim():
    desk = contended().later()
    (advice,), (move,) = desk.advice("F"), desk.proposals("E")
    assert (move.action, move.parents, move.recovery) == (
        Move("web", "web-0", "n1", "n2"),
        (advice.id,),
        False,
    )
    assert not desk.proposals("F")


def test_contention_must_be_fresh_repeated_measured_and_between_tenants():
    assert not contended().later(measured=False).advice("F")
    assert not contended().later().later(200, measured=False).advice("F")
    assert not contended(used=None).later().advice("F")
    assert not contended(used=3.0).later().advice("F")
    assert not contended(neighbour="shop").later().advice("F")


def test_a_pod_stays_while_the_others_could_not_carry_the_load():
    assert not contended(demand=3.5).later().actions("E")


def test_a_pod_is_not_moved_to_a_node_that_is_as_busy():
    desk = contended().put(node("n2", cpu_used=7.9, measured_at=NOW)).later()
    assert (desk.actions("E"), desk.incidents("E")) == ([], ["no-destination"])


def test_a_pod_that_comes_back_is_not_evicted_again_and_again():
    desk = contended().later()
    desk.guards.note_write(desk.actions("E")[0], desk.now + 0.2)
    web = desk.snapshot.services["web"]
    desk.put(replace(web, pods=(replace(web.pods[0], started_at=desk.now + 5), *web.pods[1:])))
    assert (desk.later(60, times=20).actions("E"), desk.incidents("E")) == ([], ["move-undone"])
    assert desk.later(60, times=45).actions("E")
