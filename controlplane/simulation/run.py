"""One run of a scenario under the real control cycle."""

from collections.abc import Collection, Sequence
from itertools import count

from controlplane.contracts.journal import JournalStore
from controlplane.contracts.ownership import Role
from controlplane.contracts.simulation import RoleCount, SimulationResult, Timeline
from controlplane.execution.controller import Controller, Recorder
from controlplane.policy.baselines.hpa import HpaSpec
from controlplane.policy.referee import Ranker
from controlplane.policy.replicas import ReplicaRule
from controlplane.policy.roles import specialists
from controlplane.simulation import view
from controlplane.simulation.outcomes import IncidentLog, Meter, by_tenant, fault_spans, totals
from controlplane.simulation.rival import HpaRival
from controlplane.simulation.scenario import START, Scenario
from controlplane.simulation.simulator import Simulator


class Simulation:
    def __init__(
        self,
        scenario: Scenario,
        *,
        baselines: Collection[Role] = (),
        replica_rule: ReplicaRule | None = None,
        hpa: HpaSpec | None = None,
        ranker: Ranker | None = None,
        store: JournalStore | None = None,
        recorders: Sequence[Recorder] = (),
        id_prefix: str = "write",
    ) -> None:
        """With `hpa`, that scales each service, and the other roles have their plain stand-ins."""
        self.simulator = Simulator(scenario)
        self._baselines = list(Role) if hpa else baselines
        self._rival = HpaRival(self.simulator.cluster, hpa) if hpa else None
        team = [
            one
            for one in specialists(replica_rule, self._baselines)
            if not hpa or one.role is not Role.SIZING
        ]
        numbers = count(1)
        self.controller = Controller(
            self.simulator,
            team,
            may_write=True,
            store=store,
            recorders=recorders,
            ranker=ranker,
            new_id=lambda: f"{id_prefix}-{next(numbers)}",  # the same again when a run is resumed
        )
        self._meter = Meter(self.simulator)
        self._incidents = IncidentLog()

    def step(self) -> None:
        """The controller acts on what it sees, and then a tick passes."""
        simulator, controller = self.simulator, self.controller
        if not simulator.state.tick:
            for name, history in simulator.history.items():
                controller.predictor.learn(view.service(simulator.cluster, name), history)
        controller.tick()
        for name in simulator.cluster.services if self._rival else ():
            changed = self._rival and self._rival.sync(controller.situation.snapshot, name)
            while changed:  # place its new pods
                changed = controller.step()
        self._incidents.update(controller.board, simulator.now)
        self._meter.advance()

    def run(self) -> SimulationResult:
        while not self.simulator.finished:
            self.step()
        return self.result()

    def timeline(self) -> Timeline:
        return self._meter.timeline()

    def result(self) -> SimulationResult:
        """Of the run so far."""
        simulator, controller, timeline = self.simulator, self.controller, self.timeline()
        scenario = simulator.scenario
        return SimulationResult(
            scenario=scenario.name,
            version=scenario.version,
            synthetic=scenario.synthetic,
            seed=scenario.seed,
            policy="hpa" if self._rival else "coordinated",
            start=START,
            end=simulator.now,
            roles={
                role: RoleCount(controller.proposed[role], controller.selected[role], role in self._baselines)
                for role in Role
            },
            totals=totals(timeline),
            tenants=by_tenant(scenario, timeline),
            faults=fault_spans(simulator.cluster.faults, simulator.cluster.elapsed),
            incidents=self._incidents.incidents,
            unresolved_writes=len(controller.journal.blocked),
            digest=simulator.state.digest(),
        )
