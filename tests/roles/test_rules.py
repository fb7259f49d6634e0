"""The rules that hold whatever the roles say: the validator's, and the Referee's."""

import copy

import pytest
from msgspec.structs import replace

from controlplane.contracts import actions
from controlplane.contracts.actions import MIB
from controlplane.contracts.entities import Dag, Mode, Task, TaskState
from controlplane.contracts.ownership import CHARTERS, Role
from controlplane.contracts.validator import validate
from controlplane.policy.referee import Referee, why_lost
from tests.roles.desk import NOW, OURS, Desk, envelope, node, request, service, tenant, waiting_pod

SIZE = 512.0 * MIB
GROW, SHRINK = actions.Scale("web", 4, 5), actions.Scale("web", 4, 3)
RESTART, RESIZE = actions.Restart("web"), actions.Resize("web", 1, SIZE, 1, 2 * SIZE)
MOVE, CONTRACT = actions.Move("web", "web-0", "n1", "n2"), actions.SetEnvelope("pool", 20, 12)
OWNED = {
    "A": [RESTART],
    "B": [CONTRACT],
    "C": [actions.Admit("job"), actions.Queue("job"), actions.Reject("job")],
    "D": [GROW, SHRINK, RESIZE],
    "E": [actions.Place("pod", "n2"), MOVE],
    "H": [actions.MarkRunnable("etl", "a")],
}
OWNER = {action: role for role, owned in OWNED.items() for action in owned}
WEB = service(demand=2.0, memory_bounds=(SIZE / 8, 8 * SIZE))
ETL = Dag(name="etl", tasks=(Task(name="a"), Task(name="b", after=("a",))), offered_at=NOW, **OURS)


def cluster(*changes, samples=3):
    usual = WEB, ETL, node("n1"), node("n2"), request(), waiting_pod(), envelope(allocated_cpu=4)
    return Desk(*usual, tenant(envelope="pool", allocated_cpu=4), *changes).later(times=samples - 1)


def propose(desk, action, role=None, **fields):
    role = Role(role or next(role for owned, role in OWNER.items() if type(owned) is type(action)))
    proposal = desk.controller.situation.propose(role, action, desk.snapshot.find(action.target), "Because.")
    return replace(proposal, **fields)


def refusal(desk, proposal):
    found = validate(proposal, desk.snapshot, writing_guards(desk))
    assert found is None or found.reason.endswith(".")
    return found and found.code


def writing_guards(desk):
    guards = copy.copy(desk.guards)
    guards.may_write = True
    return guards


@pytest.mark.parametrize("action", OWNER, ids=str)
def test_only_its_owner_may_touch_a_control_variable(action):
    desk = cluster()
    for role in Role:
        assert refusal(desk, propose(desk, action, role)) == (None if role == OWNER[action] else "ownership")


def test_f_and_g_own_nothing_and_advise_e_and_a():
    assert [(CHARTERS[role].owns, CHARTERS[role].advises) for role in "FG"] == [((), ("E",)), ((), ("A",))]


def test_a_proposal_says_where_it_came_from():
    desk = cluster()
    said = propose(desk, GROW)
    assert (said.owner, said.target, said.tenant, said.service) == ("D", "service/web", "shop", "web")
    assert (said.revision, said.digest) == (desk.snapshot.revision, desk.snapshot.digest)
    assert said.expires_at > desk.now and said.evidence == ("service/web",)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"digest": "another"}, "stale"),
        ({"revision": 99}, "stale"),
        ({"expires_at": NOW}, "expired"),
        ({"tenant": "nobody"}, "tenant"),
        ({"service": "other"}, "binding"),
    ],
)
def test_a_proposal_must_match_its_observation(fields, code):
    desk = cluster()
    assert refusal(desk, propose(desk, GROW, **fields)) == code


def test_a_proposal_goes_stale_with_its_evidence_and_with_nothing_else():
    desk = cluster()
    proposal = propose(desk, MOVE, evidence=("service/web", "node/n2"))
    assert refusal(desk.put(node("n3")), proposal) is None
    assert refusal(desk.put(node("n2", allocated_cpu=1)), proposal) == "stale"


@pytest.mark.parametrize(
    ("change", "action", "code"),
    [
        (replace(WEB, tenant="stranger"), GROW, "tenant"),
        (replace(WEB, mode=Mode.ADVISE), GROW, "not-opted-in"),
        (replace(WEB, mode=Mode.PAUSED), GROW, "paused"),
        (replace(WEB, mode=Mode.PROTECTED), RESTART, "protected"),
        (replace(WEB, scaler="HPA web"), GROW, "second-writer"),
        (replace(WEB, vetoes={"resize": "The quota has no room for a surge pod."}), RESIZE, "veto"),
        (replace(WEB, max_replicas=4), GROW, "capacity"),
        (replace(WEB, min_replicas=4), SHRINK, "bounds"),
        (replace(WEB, min_available=4), MOVE, "disruption-budget"),
        (replace(WEB, usage=None), SHRINK, "unproven"),
        (replace(WEB, rolling_out=True), RESTART, "rollout"),
        (replace(WEB, memory_bounds=None), RESIZE, "bounds"),
        (WEB, actions.Resize("web", 1, SIZE, 1, 3 * SIZE), "bounds"),
        (WEB, actions.Resize("web", 1, 2 * SIZE, 1, 1.5 * SIZE), "stale"),
        (WEB, actions.Scale("web", 4, 1), "present-load"),
        (envelope(allocated_cpu=4, reserved_cpu=8), CONTRACT, "capacity"),
        (envelope(allocated_cpu=4, admitted_cpu=8), CONTRACT, "capacity"),
        (envelope(allocated_cpu=11), CONTRACT, "capacity"),
        (envelope(), actions.SetEnvelope("pool", 20, 101), "bounds"),
        (envelope(allocated_cpu=19), actions.Admit("job"), "capacity"),
        (node("n2", ready=False), MOVE, "destination"),
        (node("n2", allocated_cpu=8), actions.Place("pod", "n2"), "destination"),
        (WEB, actions.Place("pod", "nowhere"), "destination"),
        (ETL, actions.MarkRunnable("etl", "b"), "dependency"),
        (replace(ETL, accepted=False), actions.MarkRunnable("etl", "a"), "dependency"),
        (replace(ETL, deadline=NOW), actions.MarkRunnable("etl", "a"), "deadline"),
        (
            replace(ETL, concurrency=1, tasks=(Task(name="a"), Task(name="c", state=TaskState.RUNNABLE))),
            actions.MarkRunnable("etl", "a"),
            "concurrency",
        ),
    ],
)
def test_no_score_makes_an_infeasible_proposal_eligible(change, action, code):
    desk = cluster(change)
    assert refusal(desk, propose(desk, action, score=1.0, recovery=True)) == code


@pytest.mark.parametrize("action", [SHRINK, CONTRACT], ids=str)
def test_contraction_needs_three_distinct_healthy_observations(action):
    desk = cluster(replace(WEB, startup=0), samples=2).later(times=5, measured=False)
    assert refusal(desk, propose(desk, action)) == "unproven"
    assert refusal(desk.later(), propose(desk, action)) is None


def test_a_long_start_up_extends_the_wait():
    desk = cluster(replace(WEB, startup=600), samples=10)
    assert refusal(desk, propose(desk, SHRINK)) == "unproven"


@pytest.mark.parametrize("earlier", [GROW, RESIZE, RESTART, MOVE], ids=str)
def test_sizing_restart_and_movement_share_one_cooldown(earlier):
    desk = cluster()
    desk.guards.note_write(earlier, desk.now)
    later = SHRINK, RESIZE, RESTART, MOVE, GROW
    assert [refusal(desk, propose(desk, action)) for action in later] == [*["cooldown"] * 4, None]
    desk.later(60, times=3)
    assert not any(refusal(desk, propose(desk, action)) for action in later)


def test_a_third_restart_within_the_hour_is_refused():
    desk = cluster()
    for ago in (3000, 1000):
        desk.guards.note_write(RESTART, desk.now - ago)
    assert refusal(desk, propose(desk, RESTART)) == "bounds"


def test_an_unresolved_write_blocks_its_resource_and_no_other():
    desk = cluster()
    desk.guards.blocked["service/web"] = "write-1"
    for action in OWNER:
        assert refusal(desk, propose(desk, action)) == ("blocked" if action.name == "web" else None)


def contest(*entries):
    """Each entry is an action, its losses so far, and fields of its proposal. Returns the winner's action."""
    desk, referee = cluster(), Referee()
    candidates = [
        referee.enter(propose(desk, action, **fields), action.name, desk.snapshot, losses)
        for action, losses, fields in entries
    ]
    winner = referee.choose(candidates)
    assert all(
        str(winner.proposal.action) in why_lost(one, winner) for one in candidates if one is not winner
    )
    return winner.proposal.action


@pytest.mark.parametrize("work", [action for action in OWNER if action not in (RESTART, CONTRACT)], ids=str)
def test_recovery_is_first_and_contraction_last_whatever_their_age_and_score(work):
    assert contest((work, 10**6, {"score": 1.0}), (RESTART, 0, {"score": 0.0, "recovery": True})) == RESTART
    assert contest((CONTRACT, 10**6, {"score": 1.0}), (work, 0, {"score": 0.0})) == work


def test_waiting_wins_in_the_end_among_equals():
    admit = actions.Admit("job")
    assert contest((admit, 1, {"score": 0.0}), (GROW, 0, {"score": 1.0})) == GROW
    assert contest((admit, 50, {"score": 0.0}), (GROW, 0, {"score": 1.0})) == admit


def test_a_role_outside_recovery_cannot_claim_its_precedence():
    assert contest((CONTRACT, 0, {"recovery": True}), (GROW, 0, {})) == GROW
