"""One run of a scenario under the real control cycle."""

from collections.abc import Collection, Sequence

from controlplane.contracts.journal import JournalStore
from controlplane.contracts.ownership import Role
from controlplane.contracts.simulation import RoleCount, SimulationResult, Timeline
from controlplane.execution.controller import Controller, Recorder
from controlplane.policy.referee import Ranker
from controlplane.policy.replicas import ReplicaRule
from controlplane.policy.roles import specialists
from controlplane.simulation import view
from controlplane.simulation.outcomes import IncidentLog, Meter, by_tenant, fault_spans, totals
from controlplane.simulation.scenario import START, Scenario
from controlplane.simulation.simulator import Simulator


class Simulation:
    def __init__(
        self,
        scenario: Scenario,
        *,
        baselines: Collection[Role] = (),
        replica_rule: ReplicaRule | None = None,
        ranker: Ranker | None = None,
        store: JournalStore | None = None,
        recorders: Sequence[Recorder] = (),
    ) -> None:
        self.simulator = Simulator(scenario)
        team = specialists(replica_rule, baselines)
        self.controller = Controller(
            self.simulator, team, may_write=True, store=store, recorders=recorders, ranker=ranker
        )
        self._baselines = baselines
        self._meter = Meter(self.simulator)
        self._incidents = IncidentLog()

    def step(self) -> None:
        """The controller acts on what it sees, and then a tick passes."""
        simulator, controller = self.simulator, self.controller
        if not simulator.state.tick:
            for name, history in simulator.history.items():
                controller.predictor.learn(view.service(simulator.cluster, name), history)
        controller.tick()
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
