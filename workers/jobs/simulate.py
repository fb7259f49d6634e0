"""Runs a scenario, and records it as it goes.

A run is a function of its options. So a stopped one resumes by running again, unrecorded, up to its last
saved tick. That restores what the roles and forecasts had learnt as well as the cluster, with no pickle.
"""

import time

from controlplane.contracts.cycles import Cycle
from controlplane.contracts.errors import InputError
from controlplane.contracts.options.simulate import Options
from controlplane.contracts.ownership import Role
from controlplane.contracts.simulation import SimulationResult
from controlplane.policy.baselines.hpa import HpaSpec
from controlplane.policy.board import Board
from controlplane.policy.situation import Situation
from controlplane.records.recorder import RunRecorder
from controlplane.simulation.outcomes import fault_spans
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario_file import scenario_for
from evaluation.ranking.promotion import promoted_ranker
from workers.job import Job


class Checkpoint:
    """Sees whether a repeated run passes through the state that was last recorded."""

    def __init__(self, revision: int, digest: str) -> None:
        self._state = revision, digest
        self.reached = False

    def cycle(self, cycle: Cycle) -> None:
        self.reached |= (cycle.revision, cycle.digest) == self._state

    def tick(self, situation: Situation, board: Board) -> None:
        pass


def execute(job: Job, options: Options) -> SimulationResult:
    scenario = scenario_for(options)
    if job.run.name == options.label:
        job.update(name=scenario.name)
    recorder = RunRecorder(job.run, options.policy, flush_at_ticks=False)
    simulation = Simulation(
        scenario,
        baselines=[Role(role) for role in options.baseline],
        hpa=HpaSpec(options.hpa_target) if options.policy == "hpa" else None,
        ranker=promoted_ranker(),
        store=recorder.store,
        id_prefix=f"run{job.run.pk}",
    )
    _catch_up(job, simulation)
    recorder.store.unsaved.clear()
    simulation.controller.recorders = [recorder]

    simulator, events = simulation.simulator, _fault_events(simulation)
    speed = 0 if job.run.foreground and job.run.attempts > 1 else options.speed  # --resume wants the result
    began, first = time.monotonic(), simulator.now
    while not simulator.finished:
        while events and events[-1][0] <= simulator.now:
            recorder.event(*events.pop())
        simulation.step()
        recorder.flush_if_due()  # only now is the tick whole: an HPA's pods are placed after the controller's
        if speed:
            job.stopping.wait((simulator.now - first) / speed - (time.monotonic() - began))
        job.progress(simulator.state.tick / scenario.ticks, "Simulating")
    recorder.flush()
    job.update(prediction=simulation.controller.predictor.report())
    return simulation.result()


def _catch_up(job: Job, simulation: Simulation) -> None:
    last = job.run.decisions.order_by("seq").last()
    if last is None or job.run.data_at is None:
        return
    simulator, checkpoint = simulation.simulator, Checkpoint(last.revision, last.digest)
    simulation.controller.recorders = [checkpoint]
    saved_until = job.run.data_at.timestamp() + simulator.scenario.tick / 2
    while simulator.now < saved_until and not simulator.finished:
        simulation.step()
        job.progress(simulator.state.tick / simulator.scenario.ticks, "Catching up")
    if not checkpoint.reached:
        raise InputError("the scenario or the controller has changed since this run stopped; start a new run")


def _fault_events(simulation: Simulation) -> list[tuple[float, str, str, str]]:
    """Those that are not on record yet, the next one last."""
    simulator, events = simulation.simulator, []
    for fault in fault_spans(simulator.scenario.faults, simulator.scenario.duration):
        where = f" on {', '.join(fault.targets)}" if fault.targets else ""
        service = next((name for name in fault.targets if name in simulator.cluster.services), "")
        events.append((fault.start, "fault-started", f"The {fault.kind} fault{where} begins.", service))
        events.append((fault.end, "fault-ended", f"The {fault.kind} fault{where} ends.", service))
    return sorted(
        (event for event in events if event[0] > simulator.now - simulator.scenario.tick), reverse=True
    )
