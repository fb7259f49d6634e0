"""Roles B, C and H."""

import pytest
from msgspec.structs import replace

from controlplane.contracts.actions import Admit, MarkRunnable, Queue, Reject, SetEnvelope
from controlplane.contracts.entities import Dag, Kind, Mode, RequestState, Task, TaskState
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario_file import parse_scenario
from tests.roles.desk import NOW, OURS, Desk, envelope, node, request, service, tenant

POOLED = tenant(envelope="pool")


def test_the_envelope_keeps_reservations_admitted_load_allocations_and_headroom():
    desk = Desk(POOLED, envelope(60, allocated_cpu=10, admitted_cpu=6, reserved_cpu=4, headroom=0.25))
    sizes = [60]
    for _ in range(80):
        for cut in desk.later(30).actions("B"):
            sizes.append(cut.cpu)
            desk.guards.note_write(cut, desk.now)
            desk.put(replace(desk.snapshot.envelopes["pool"], cpu=cut.cpu))
    assert sizes == [60, 45, 33, 27]


@pytest.mark.parametrize("fields", [{"cpu": 400}, {"cpu": 12, "deadline": NOW - 1}])
def test_the_envelope_does_not_grow_for_a_request_that_will_be_rejected(fields):
    desk = Desk(POOLED, envelope(10), request(**fields))
    assert (desk.actions("B"), desk.actions("C")) == ([], [Reject("job")])


def test_the_envelope_does_not_shrink_on_one_measurement_seen_again():
    assert not Desk(POOLED, envelope(60)).later(60, times=10, measured=False).actions("B")


def test_the_envelope_grows_for_work_that_waits_and_forgets_work_that_left():
    desk = Desk(POOLED, envelope(10, allocated_cpu=4), service(demand=8.0), request(cpu=10))
    assert desk.actions("B") == [SetEnvelope("pool", 10, 21)]
    desk.world.remove(Kind.REQUEST, "job")
    assert not desk.put().actions("B")


def test_the_envelope_grows_neither_past_the_provider_nor_for_what_a_tenant_may_not_have():
    assert Desk(POOLED, envelope(10, max_cpu=12), request(cpu=11)).actions("B") == [
        SetEnvelope("pool", 10, 12)
    ]
    assert not Desk(replace(POOLED, cpu_limit=4), envelope(10), service(demand=80.0)).actions("B")


@pytest.mark.parametrize(
    ("cluster", "decision"),
    [
        ([request()], Admit),
        ([request(), tenant(cpu_limit=5, allocated_cpu=4)], Queue),
        ([request(), tenant(budget=0.1, cpu_price=0.1)], Queue),
        ([request(), POOLED, envelope(10, reserved_cpu=9)], Queue),
        ([request(), POOLED, envelope(20, max_cpu=20, allocated_cpu=17)], Queue),
        (
            [
                request(),
                replace(POOLED, reserved_cpu=2),
                envelope(10, max_cpu=10, allocated_cpu=8, reserved_cpu=2),
            ],
            Admit,
        ),
        ([request(needs_placement=True), node(allocated_cpu=7)], Queue),
        ([request(), node(allocated_cpu=7)], Admit),
        ([request(), tenant(cpu_limit=1)], Reject),
        ([request(duration=600, deadline=NOW + 599)], Reject),
    ],
)
def test_a_request_is_admitted_queued_or_rejected(cluster, decision):
    assert Desk(*cluster).actions("C") == [decision("job")]


def test_the_tenant_with_the_least_for_its_weight_goes_first():
    others = tenant("big", envelope="pool", weight=4, allocated_cpu=8), replace(POOLED, allocated_cpu=3)
    desk = Desk(envelope(50), *others, request("old", offered_at=NOW - 60), request("new", tenant="big"))
    assert desk.actions("C") == [Admit("new")]


@pytest.mark.parametrize(("age", "first"), [(60, "urgent"), (1800, "old")])
def test_a_deadline_goes_first_until_another_request_is_old(age, first):
    desk = Desk(request("old", offered_at=NOW - age), request("urgent", deadline=NOW + 300, duration=60))
    assert desk.actions("C") == [Admit(first)]


@pytest.mark.parametrize("fields", [{"mode": Mode.PAUSED}, {"vetoes": {"admit": "No.", "queue": "No."}}])
def test_a_request_that_we_cannot_decide_holds_up_no_other(fields):
    assert Admit("next") in Desk(request(offered_at=NOW - 9, **fields), request("next")).actions("C")


def test_a_queued_request_is_not_queued_again():
    desk = Desk(request(state=RequestState.QUEUED), tenant(cpu_limit=5, allocated_cpu=4))
    assert not desk.actions("C") and "CPU limit" in desk.holds("C")[0].reason


def batch(requests, tenants="[{name: a}, {name: b}]"):
    cluster = "name: x, duration: 1h, tick: 30s, jitter: 0.5, nodes: [{name: n, count: 2}]"
    simulation = Simulation(parse_scenario(f"{{{cluster}, tenants: {tenants}, requests: [{requests}]}}"))
    simulation.run()
    return simulation.simulator.state.work


def test_saturating_tenants_share_by_weight():
    work = batch(
        "{name: a, tenant: a, count: 300, duration: 5m}, {name: b, tenant: b, count: 300, duration: 5m}",
        "[{name: a, weight: 3}, {name: b}]",
    )
    done = [one.tenant for one in work.values() if one.status == "done"]
    assert done.count("a") / done.count("b") == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize(
    "ahead",
    ["", ", {name: stuck, tenant: b, at: 30s, cpu: 8, duration: 1m}"],
    ids=["first", "behind a stuck one"],
)
def test_small_jobs_cannot_keep_a_large_one_out(ahead):
    flood = "{name: a, tenant: a, count: 400, duration: 5m}, "
    flood += "{name: large, tenant: b, at: 1m, cpu: 6, duration: 5m}"
    large = batch(flood + ahead, "[{name: a}, {name: b, budget: 0.25}]")["large"]
    assert large.started_at - large.offered_at < 20 * 60


def dag(*tasks, **fields):
    return Dag(name="etl", tasks=tasks, **OURS | {"offered_at": NOW} | fields)


def test_the_head_of_the_longest_chain_is_dispatched_first():
    tasks = (
        Task(name="long", duration=300),
        Task(name="a", duration=60),
        Task(name="b", after=("a",), duration=290),
    )
    assert Desk(dag(*tasks)).actions("H") == [MarkRunnable("etl", "a")]
    assert Desk(dag(*(replace(task, duration=None) for task in tasks))).actions("H") == [
        MarkRunnable("etl", "a")
    ]


@pytest.mark.parametrize(
    ("held", "incidents"),
    [
        (dag(Task(name="a"), accepted=False), []),
        (dag(Task(name="a", state=TaskState.RUNNABLE), Task(name="b", after=("a",))), []),
        (dag(Task(name="a", state=TaskState.RUNNABLE), Task(name="b"), concurrency=1), []),
        (dag(Task(name="a"), deadline=NOW - 1), ["dag-expired"]),
        (dag(Task(name="a"), offered_at=NOW - 61, max_age=60), ["dag-expired"]),
        (dag(Task(name="a", state=TaskState.FAILED), Task(name="b", after=("a",))), ["dag-stuck"]),
        (dag(Task(name="a", after=("b",)), Task(name="b", after=("a",))), ["dag-stuck"]),
    ],
)
def test_h_holds_with_a_reason(held, incidents):
    desk = Desk(held)
    assert (desk.actions("H"), len(desk.holds("H")), desk.incidents("H")) == ([], 1, incidents)


def test_a_runnable_task_is_still_admitted_by_c_and_placed_by_e():
    text = "name: x\nnodes: [{name: n}]\ntenants: [{name: t}]\n"
    text += "dags: [{name: d, tenant: t, tasks: [{name: k, duration: 1m}]}]"
    simulation, owners = Simulation(parse_scenario(text)), []
    apply = simulation.simulator.apply
    simulation.simulator.apply = lambda operation: owners.append(operation.proposal.owner) or apply(operation)
    simulation.step()
    assert owners == ["H", "C", "E"]
