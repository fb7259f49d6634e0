"""The cycle itself, with a scripted role, so that nothing here depends on how well a role decides."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from controlplane.contracts.actions import Scale
from controlplane.contracts.backend import Finding, Proof, Receipt, Reply
from controlplane.contracts.entities import Kind, Mode, Service, Tenant, Usage
from controlplane.contracts.ownership import Role
from controlplane.contracts.snapshot import World
from controlplane.execution.controller import Controller
from controlplane.execution.journal import MemoryStore


class Cluster:
    def __init__(self, count, cpu_limit=None):
        self.now, self.world, self.sent, self.fences, self.reply = 0.0, World(), [], 0, Reply.ACCEPTED
        self.tenant = Tenant(name="t", cpu_limit=cpu_limit)
        self.services = {}
        for number in range(count):
            self.put(Service(name=f"s{number}", tenant="t", mode=Mode.CONTROL, replicas=2, ready=2, cpu=1.0))

    def put(self, service):
        self.services[service.name] = service
        self.world.put(service)
        self.world.put(
            replace(self.tenant, allocated_cpu=sum(one.replicas for one in self.services.values()))
        )

    def observe(self):
        return self.world.snapshot(self.now)

    def apply(self, operation):
        action = operation.proposal.action
        self.sent.append(action)
        if self.reply is Reply.ACCEPTED:
            self.put(replace(self.services[action.name], replicas=action.replicas))
        return Receipt(self.reply)

    def verify(self, operation):
        action = operation.proposal.action
        if self.services[action.name].replicas == action.replicas:
            return Finding(Proof.APPLIED)
        return Finding(Proof.NEVER if self.fences > 1 else Proof.UNDECIDED)

    def fence(self, operation):
        self.fences += 1  # the first is lost
        return Receipt(Reply.ACCEPTED if self.fences > 1 else Reply.UNKNOWN)


class Wants:
    role = Role.SIZING

    def __init__(self, replicas):
        self.replicas, self.asked = replicas, 0

    def subjects(self, snapshot, changed):
        return changed.get(Kind.SERVICE, ())

    def consider(self, situation, subject):
        self.asked += 1
        service = situation.snapshot.services[subject]
        if service.replicas == self.replicas:
            return []
        return [
            situation.propose(self.role, Scale(subject, service.replicas, self.replicas), service, "Wanted.")
        ]


class Log(list):
    cycle = list.append

    def tick(self, situation, board):
        pass


def control(cluster, role, **options):
    log = Log()
    return Controller(cluster, [role], recorders=[log], **{"may_write": True} | options), log


def test_a_hundred_services_are_handled_in_one_tick_one_observation_each():
    cluster, role = Cluster(100), Wants(5)
    controller, log = control(cluster, role)
    assert controller.tick() == 100
    assert len({cycle.revision for cycle in log if cycle.entry}) == 100
    assert role.asked == 200  # once each, and once more after its own change
    lost = [verdict for cycle in log for verdict in cycle.verdicts if verdict.outcome == "lost"]
    assert len(lost) == 99
    assert all("went first" in verdict.reason for verdict in lost)


def test_a_proposal_that_no_longer_fits_after_anothers_write_is_refused():
    cluster = Cluster(2, cpu_limit=8)
    controller, log = control(cluster, Wants(5))
    assert controller.tick() == 1
    assert "the CPU limit of tenant t" in log[-1].reason


def test_state_that_changes_after_the_intent_cancels_the_write():
    class Meddled(MemoryStore):
        def save(self, entry):
            super().save(entry)
            cluster.put(replace(cluster.services["s0"], mode=Mode.PAUSED))

    cluster = Cluster(1)
    controller, log = control(cluster, Wants(5), store=Meddled())
    controller.tick()
    assert (cluster.sent, log[0].entry.state) == ([], "cancelled")


def test_advice_is_recorded_once_and_never_sent():
    cluster = Cluster(1)
    controller, log = control(cluster, Wants(5), may_write=False)
    for cluster.now in (0, 15, 30):
        controller.tick()
    assert cluster.sent == []
    assert [verdict.outcome for cycle in log for verdict in cycle.verdicts] == ["advised"]


def test_a_lost_write_blocks_until_a_fence_proves_that_it_cannot_land():
    cluster = Cluster(1)
    cluster.reply = Reply.UNKNOWN
    controller, log = control(cluster, Wants(5))
    for cluster.now in range(0, 45, 5):
        controller.tick()
    assert (len(cluster.sent), cluster.fences, log[-1].code) == (1, 1, "blocked")
    cluster.now, cluster.reply = 45, Reply.ACCEPTED
    controller.tick()
    assert (log[0].entry.state, cluster.services["s0"].replicas) == ("not-applied", 5)


@pytest.mark.parametrize(
    ("startup", "measured", "shrinks"),
    [
        (30, [0, 15, 30], True),
        (30, [0, 15, 15, 15], False),  # seeing one measurement again adds nothing
        (30, [0, 15, None, 45, 60], False),
        (600, [0, 15, 30], False),
        (600, range(0, 301, 15), True),
    ],
)
def test_contraction_needs_three_distinct_healthy_observations(startup, measured, shrinks):
    cluster = Cluster(1)
    controller, _ = control(cluster, Wants(1))
    for turn, at in enumerate(measured):
        cluster.now, usage = 15 * turn, None if at is None else Usage(at=at, demand=0.1 + turn / 100)
        cluster.put(replace(cluster.services["s0"], usage=usage, startup=startup))
        controller.tick()
    assert bool(cluster.sent) is shrinks


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3))))
def test_the_digest_depends_on_the_state_alone(changes):
    world, first = World(), None
    for name, replicas in changes:
        if replicas:
            world.put(Service(name=name, replicas=replicas, ready=0))
        else:
            world.remove(Kind.SERVICE, name)
        snapshot = world.snapshot(0)
        first = first or (snapshot, dict(snapshot.services))
        assert dict(first[0].services) == first[1]
        assert (snapshot.digest == first[0].digest) == (snapshot.services == first[1])
