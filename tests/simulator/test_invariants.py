"""Random clusters, random faults and controller restarts, with every write audited."""

import math

import msgspec
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from controlplane.contracts import actions, feasibility
from controlplane.contracts.actions import MIB
from controlplane.contracts.entities import RequestState
from controlplane.contracts.ownership import Role
from controlplane.execution.controller import Controller
from controlplane.execution.journal import MemoryStore
from controlplane.policy.roles import room, specialists
from controlplane.simulation import faults
from controlplane.simulation.checks import check
from controlplane.simulation.scenario import (
    DagSpec,
    Load,
    NodeSpec,
    RequestSpec,
    Scenario,
    ServiceSpec,
    Spike,
    TaskSpec,
    TenantSpec,
)
from controlplane.simulation.scenario_file import load_scenario
from controlplane.simulation.simulator import Simulator
from controlplane.simulation.state import State
from tests.simulator.audit import Audit, held_cpu

TICK, TICKS = 30, 240
LONGEST_WAIT = 50 * 60  # C's patience, the turns of other overdue tenants, and the longest job's run
TENANTS = ("t0", "t1", "t2")
tenants, minutes = st.sampled_from(TENANTS), st.integers(1, 6).map(lambda count: 60.0 * count)


@st.composite
def dags(draw, name):
    tasks = []
    for number in range(draw(st.integers(1, 5))):
        after = tuple(task.name for task in tasks if draw(st.booleans()))
        tasks.append(TaskSpec(name=f"k{number}", after=after, duration=draw(minutes)))
    return DagSpec(
        name=name,
        tenant=draw(tenants),
        tasks=tuple(reversed(tasks)),
        at=draw(minutes),
        concurrency=draw(st.integers(1, 3)),
        accepted=draw(st.sampled_from([True, True, False])),
        deadline=draw(st.none() | st.just(900.0)),
    )


def services(name):
    spike = st.builds(Spike, at=minutes, duration=minutes, factor=st.integers(0, 8))
    return st.builds(
        ServiceSpec,
        name=st.just(name),
        tenant=tenants,
        cpu=st.sampled_from([0.3, 1.0]),
        max_replicas=st.integers(2, 12),
        min_available=st.integers(0, 2),
        one_per_node=st.booleans(),
        startup=st.sampled_from([0.0, 30.0, 120.0]),
        cpu_used=st.sampled_from([None, 0.2, 1.2]),
        cpu_bounds=st.none() | st.just((0.1, 2.0)),
        memory_bounds=st.none() | st.just((128.0 * MIB, 1024.0 * MIB)),
        load=st.builds(Load, rate=st.integers(0, 100), spikes=st.tuples(spike)),
    )


def requests(name):
    return st.builds(
        RequestSpec,
        name=st.just(name),
        tenant=tenants,
        count=st.integers(1, 3),
        at=minutes,
        cpu=st.sampled_from([0.5, 3.0, 6.0]),
        memory=st.sampled_from([0.0, 3000.0 * MIB]),
        duration=minutes,
        deadline=st.none() | st.just(600.0),
    )


def tenant(name):
    return st.builds(
        TenantSpec,
        name=st.just(name),
        weight=st.sampled_from([0.01, 1.0, 5.0]),
        cpu_limit=st.sampled_from([None, 4.0, 10.0]),
        reserved_cpu=st.sampled_from([0.0, 0.0, 2.0]),
        budget=st.sampled_from([None, 0.3]),
    )


def node(name):
    sizes, zones = st.sampled_from([6.0, 8.0]), st.sampled_from("ab")
    return st.builds(NodeSpec, name=st.just(name), cpu=sizes, memory=st.just(6144.0 * MIB), zone=zones)


def some(strategy, prefix, least, most):
    counts = st.integers(least, most)
    return counts.flatmap(lambda count: st.tuples(*(strategy(f"{prefix}{n}") for n in range(count))))


# Small jobs, faster than they can run and to the very end: without care they would keep every other job out.
FLOOD = RequestSpec(name="flood", tenant="flooder", count=TICKS * 2, every=TICK / 2, cpu=2.0, duration=300.0)
scenarios = st.builds(
    Scenario,
    name=st.just("random"),
    seed=st.integers(0, 1000),
    tick=st.just(float(TICK)),
    duration=st.just(float(TICK * TICKS)),
    jitter=st.just(0.5),
    nodes=some(node, "n", 2, 4),
    tenants=some(tenant, "t", 3, 3).map(lambda drawn: (*drawn, TenantSpec(name="flooder", weight=50))),
    services=some(services, "s", 1, 3),
    requests=some(requests, "r", 1, 3).map(lambda drawn: (*drawn, FLOOD)),
    dags=some(dags, "d", 0, 2),
).map(check)


def fault_in(simulator):
    when = {"at": st.just(simulator.cluster.elapsed), "duration": minutes}
    service = st.sampled_from(list(simulator.cluster.services))
    nodes = st.sampled_from(list(simulator.cluster.nodes))
    return st.one_of(
        st.builds(faults.LostReply, share=st.sampled_from([0.5, 1.0]), **when),
        st.builds(faults.NodeLoss, node=nodes, **when),
        st.builds(faults.Cascade, nodes=st.tuples(nodes, nodes), warning=minutes, **when),
        st.builds(faults.MemoryLeak, service=service, per_minute=st.just(40.0 * MIB), **when),
        st.builds(faults.OutOfMemory, service=service, memory_used=st.just(900.0 * MIB), **when),
        st.builds(faults.CrashLoop, service=service, persistent=st.booleans(), **when),
        st.builds(faults.NoisyNeighbour, service=service, cpu=st.just(8.0), **when),
        st.builds(faults.MetricOutage, **when),
        st.builds(faults.PriceSpike, factor=st.just(4.0), **when),
    )


def could_ever_run(simulator, request):
    """It would fit beside the services, if no other batch work ran."""
    cluster, state = simulator.cluster, simulator.state
    held = held_cpu(simulator)
    for job in state.jobs.values():
        held[job.request.tenant] -= job.request.cpu * (job.request.state is RequestState.ADMITTED)
    held[request.tenant] += request.cpu
    own = cluster.tenants[request.tenant]
    if held[request.tenant] > min(own.cpu_limit or math.inf, (own.budget or math.inf) / cluster.price):
        return False
    if sum(max(held[name], one.reserved_cpu) for name, one in cluster.tenants.items()) > cluster.max_cpu:
        return False
    for name, spec in cluster.nodes.items():
        pods = [pod for pod in state.pods.values() if pod.node == name and pod.service]
        cpu, memory = sum(pod.cpu for pod in pods), sum(pod.memory for pod in pods)
        if (
            name not in state.down_since
            and cpu + request.cpu <= spec.cpu
            and memory + request.memory <= spec.memory
        ):
            return True
    return False


class RandomCluster(RuleBasedStateMachine):
    audit = None

    @initialize(scenario=scenarios, baselines=st.sets(st.sampled_from(sorted(set(Role) - {Role.ADMISSION}))))
    def start(self, scenario, baselines):
        self.audit, self.store, self.baselines = Audit(Simulator(scenario)), MemoryStore(), baselines
        self.waiting_since = {}
        self._start_controller()

    def _start_controller(self):
        team = specialists(baselines=self.baselines)
        self.controller = Controller(
            self.audit, team, may_write=True, store=self.store, recorders=[self.audit]
        )

    @rule(ticks=st.integers(1, 8))
    def run(self, ticks):
        for _ in range(ticks):
            assert self.controller.tick(max_cycles=500) < 500, "the roles never came to rest"
            self.audit.advance()
            self._note_who_waits()

    @rule(data=st.data())
    def strike(self, data):
        self.audit.simulator.cluster.faults.append(data.draw(fault_in(self.audit.simulator)))
        self.run(2)

    @rule()
    def restart(self):
        """Only the journal and the cluster's saved state survive."""
        old = self.audit.simulator
        saved = msgspec.json.decode(msgspec.json.encode(old.state), type=State)
        scenario = msgspec.structs.replace(old.scenario, faults=tuple(old.cluster.faults))
        self.audit.simulator = Simulator(scenario, saved)
        self.audit.mutated_on.clear()
        self.waiting_since.clear()
        self._start_controller()

    def _note_who_waits(self):
        """Each tenant's clock runs while it has a feasible request and none that is running."""
        simulator = self.audit.simulator
        jobs = [job for job in simulator.state.jobs.values() if job.request.tenant in TENANTS]
        served = {job.request.tenant for job in jobs if job.pod and simulator.state.pods[job.pod].node}
        waiting = {job.request.tenant for job in jobs if could_ever_run(simulator, job.request)} - served
        self.waiting_since = {name: self.waiting_since.get(name, simulator.now) for name in waiting}

    @invariant()
    def no_feasible_tenant_starves(self):
        now = self.audit.simulator.now
        assert all(now - since <= LONGEST_WAIT for since in self.waiting_since.values()), "a tenant starves"

    def teardown(self):
        while self.audit and not self.audit.simulator.finished:
            self.run(1)
            self.no_feasible_tenant_starves()
        assert not (self.audit and self.audit.uncertain), "a write stayed unknown after the faults were over"


TestRandomCluster = RandomCluster.TestCase
TestRandomCluster.settings = settings(settings.default, max_examples=15, stateful_step_count=15)


def test_the_audit_notices_overcommitment(monkeypatch):
    monkeypatch.setitem(feasibility.RULES, actions.Admit, lambda *arguments: None)
    monkeypatch.setattr(room, "cpu_room", lambda *arguments: (math.inf, ""))
    scenario = load_scenario("scarcity")
    audit = Audit(Simulator(scenario))
    controller = Controller(audit, specialists(baselines=[Role.ADMISSION]), may_write=True)
    with pytest.raises(AssertionError, match="envelope is overcommitted"):
        for _ in range(scenario.ticks):
            controller.tick()
            audit.advance()
