"""A hand-made cluster before the real cycle, which only advises, so that what each role says can be read."""

from msgspec.structs import replace

from controlplane.contracts.actions import MIB
from controlplane.contracts.entities import (
    Envelope,
    Mode,
    Node,
    Replica,
    Request,
    Service,
    Tenant,
    Usage,
    WaitingPod,
)
from controlplane.contracts.proposals import Advice, Proposal
from controlplane.contracts.snapshot import World
from controlplane.execution.controller import Controller
from controlplane.policy.replicas import Plan
from controlplane.policy.roles import specialists

NOW = 1_000_000.0
OURS = {"tenant": "shop", "mode": Mode.CONTROL}


def service(name="web", replicas=4, demand=3.0, on=("n1",), **fields):
    """One pod serves a demand of 1."""
    pods = tuple(Replica(name=f"{name}-{n}", node=on[n % len(on)]) for n in range(replicas))
    usage = None if demand is None else Usage(at=NOW, demand=demand)
    usual = {"ready": replicas, "cpu": 1.0, "memory": 512.0 * MIB, "pods": pods, "usage": usage}
    return Service(name=name, replicas=replicas, **OURS | usual | fields)


def node(name="n1", **fields):
    return Node(name=name, **{"cpu": 8.0, "memory": 8192.0 * MIB} | fields)


def tenant(name="shop", **fields):
    return Tenant(name=name, tenant=name, **fields)


def envelope(cpu=20.0, **fields):
    return Envelope(
        name="pool", mode=Mode.CONTROL, cpu=cpu, **{"max_cpu": 100.0, "measured_at": NOW} | fields
    )


def request(name="job", **fields):
    return Request(name=name, **OURS | {"cpu": 2.0, "offered_at": NOW} | fields)


def waiting_pod(name="pod", **fields):
    return WaitingPod(name=name, **OURS | {"cpu": 1.0, "since": NOW} | fields)


class Wants:
    """A replica rule that always wants one count, or else the present one."""

    def __init__(self, replicas=None):
        self.replicas = replicas

    def plan(self, service, forecast, now):
        return Plan(service.replicas if self.replicas is None else self.replicas, "The test wants it.")


class NoPredictions:
    def __init__(self):
        self.forecasts, self.risks = {}, {}

    def observe(self, snapshot, changed):
        pass


class Desk:
    def __init__(self, *entities, rule=None, risks=()):
        self.world, self.now = World(), NOW
        predictor = NoPredictions()
        predictor.risks.update(risks)
        self.controller = Controller(self, specialists(rule or Wants()), predictor=predictor)
        self.guards = self.controller.guards
        self.put(tenant(), *entities)

    def observe(self):
        return self.world.snapshot(self.now)

    def put(self, *entities):
        for entity in entities:
            self.world.put(entity)
        self.controller.tick()
        return self

    @property
    def snapshot(self):
        return self.controller.situation.snapshot

    def later(self, seconds=15, times=1, measured=True):
        """Time passes, and each thing is measured again with the same result."""
        for _ in range(times):
            self.now += seconds
            tables, fresh = self.snapshot, []
            if measured:
                fresh += [
                    replace(one, usage=replace(one.usage, at=self.now))
                    for one in tables.services.values()
                    if one.usage
                ]
                fresh += [
                    replace(one, measured_at=self.now)
                    for one in (*tables.nodes.values(), *tables.envelopes.values())
                ]
            self.put(*fresh)
        return self

    def _said(self, role, kind):
        verdicts = (one for seat in self.controller.board.set_aside.values() for one in seat.values())
        return [one for one in verdicts if one.opinion.owner == role and isinstance(one.opinion, kind)]

    def proposals(self, role):
        """Roles hold back what the validator would refuse, so each must be sound."""
        verdicts = self._said(role, Proposal)
        assert all(one.outcome == "advised" for one in verdicts), verdicts
        return [one.opinion for one in verdicts]

    def actions(self, role):
        return [proposal.action for proposal in self.proposals(role)]

    def advice(self, role):
        return [one.opinion for one in self._said(role, Advice)]

    def holds(self, role):
        return [
            hold
            for (owner, _), holds in self.controller.board.holds.items()
            if owner == role
            for hold in holds
        ]

    def incidents(self, role):
        return [hold.incident for hold in self.holds(role) if hold.incident]
