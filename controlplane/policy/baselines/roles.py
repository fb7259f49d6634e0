"""A plain, safe stand-in for each role: about what a cluster does without it.

A role's contribution is what is lost when its stand-in runs in its place. The same validator binds both.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from controlplane.contracts.actions import MarkRunnable, SetEnvelope
from controlplane.contracts.entities import Dag, Kind, Node, Request, Service, Task, WaitingPod
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Advice, Opinion
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.policy.replicas import Plan
from controlplane.policy.roles.admission import Admission
from controlplane.policy.roles.diagnosis import Diagnosis
from controlplane.policy.roles.placement import Placement
from controlplane.policy.roles.queues import Pool
from controlplane.policy.roles.recovery import Recovery
from controlplane.policy.roles.room import obstacle
from controlplane.policy.roles.scaling import scale
from controlplane.policy.roles.signs import Topic, present_need
from controlplane.policy.roles.workflow import Workflow
from controlplane.policy.situation import Situation, Specialist

TARGET_UTILISATION = 0.7


class NeverRestart(Recovery):
    """Passes a memory kill on to D, and leaves the rest to the platform."""

    def answer(self, situation: Situation, service: Service, hypothesis: Advice) -> Iterable[Opinion]:
        return (
            super().answer(situation, service, hypothesis) if hypothesis.topic == Topic.OUT_OF_MEMORY else ()
        )


class WholeEnvelope:
    """Holds all that the provider has."""

    role = Role.CAPACITY

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        return changed.get(Kind.ENVELOPE, ())

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        envelope = situation.snapshot.envelopes.get(subject)
        if envelope is None or envelope.cpu >= envelope.max_cpu:
            return ()
        action = SetEnvelope(subject, envelope.cpu, envelope.max_cpu)
        return [situation.propose(self.role, action, envelope, "All capacity is held ready.", score=1.0)]


class FirstComeFirstServed(Admission):
    """Admits the oldest of the tenants' first requests that fits."""

    keeps_headroom = False

    def due(self, request: Request) -> float:
        return request.offered_at

    def choose(self, situation: Situation, pool: Pool) -> tuple[Request | None, str]:
        heads = (next(self.in_line(situation, queue), None) for queue in pool.queues.values())
        for request in sorted(filter(None, heads), key=self.due):
            if not obstacle(situation.snapshot, request):
                return request, "It is the oldest request that fits."
        return None, "No waiting request fits."


class FixedUtilisation:
    """Keeps pods 70% full at the present load, and never resizes them."""

    role = Role.SIZING

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        return changed.get(Kind.SERVICE, ())

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        service, now = situation.snapshot.services.get(subject), situation.snapshot.at
        if service is None:
            return ()
        plan = Plan(service.replicas, "There is no fresh measurement.")
        if service.measured(now):
            pods = math.ceil(present_need(service, now) / TARGET_UTILISATION)
            plan = Plan(pods, f"{pods} pods would be {TARGET_UTILISATION:.0%} full.")
        return [scale(situation, service, plan)]


class EmptiestNode(Placement):
    """Places each pod on the node with the most CPU unrequested, and never moves one."""

    basis = batch_basis = "has the most CPU unrequested"

    def cost(
        self, situation: Situation, node: Node, pod: Service | WaitingPod, kin: Counter[str]
    ) -> tuple[float, ...]:
        return 0.0, node.allocated_cpu - node.cpu

    def reschedule(
        self, situation: Situation, service: Service, advice: Sequence[Advice]
    ) -> Sequence[Opinion]:
        return ()


class NoAdvice:
    """Watches no node."""

    role = Role.INTERFERENCE

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        return ()

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        return ()


class GivenOrder(Workflow):
    """Dispatches ready tasks in the order in which the DAG lists them."""

    def dispatch(self, situation: Situation, dag: Dag, ready: Sequence[Task]) -> Opinion:
        return situation.propose(
            self.role, MarkRunnable(dag.name, ready[0].name), dag, "It is the first ready task."
        )


def reported_faults_only() -> Diagnosis:
    """Names only what a pod's status states outright."""
    return Diagnosis({Topic.OUT_OF_MEMORY, Topic.CRASH_LOOP})


STAND_INS: dict[Role, Callable[[], Specialist]] = {
    Role.RECOVERY: NeverRestart,
    Role.CAPACITY: WholeEnvelope,
    Role.ADMISSION: FirstComeFirstServed,
    Role.SIZING: FixedUtilisation,
    Role.PLACEMENT: EmptiestNode,
    Role.INTERFERENCE: NoAdvice,
    Role.DIAGNOSIS: reported_faults_only,
    Role.WORKFLOW: GivenOrder,
}
