"""One pair of simulated runs: the same scenario and seed under the candidate and under the baseline."""

from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from controlplane.contracts.errors import InputError
from controlplane.contracts.options.trial import Options as TrialOptions
from controlplane.contracts.simulation import Timeline
from controlplane.models import Run
from controlplane.simulation.scenario_file import parse_scenario
from evaluation.evaluator.acceptance import assess
from evaluation.evaluator.evidence import Evidence
from evaluation.evaluator.modelled import evaluate_timeline
from evaluation.evaluator.registration import Registration, Simulated
from evaluation.evaluator.reports import ARMS, Arm, Assessment, FaultResponse
from evaluation.experiments.controllers import DECIDING, SIMULATING, code_digest, simulation_of
from evaluation.experiments.responses import ActionLog, fault_responses


class Trial(msgspec.Struct, frozen=True, kw_only=True):
    seed: int
    runs: dict[Arm, Evidence]
    responses: tuple[FaultResponse, ...] = ()


def trials_of(registration: Registration) -> list[TrialOptions]:
    _runnable(registration)
    name, digest = registration.name, registration.digest
    return [TrialOptions(experiment=name, registration=digest, seed=seed) for seed in registration.seeds]


def run_trial(registration: Registration, seed: int, progress: Callable[[float], None]) -> Trial:
    scenario = replace(parse_scenario(_runnable(registration).scenario), seed=seed)
    timelines: dict[Arm, Timeline] = {}
    logs = {arm: ActionLog() for arm in ARMS}
    for done, arm in enumerate(ARMS):
        simulation = simulation_of(registration.controller(arm), scenario, [logs[arm]])
        while not simulation.simulator.finished:
            simulation.step()
            progress((done + simulation.simulator.state.tick / scenario.ticks) / len(ARMS))
        timelines[arm] = simulation.timeline()
    runs = {arm: evaluate_timeline(timeline) for arm, timeline in timelines.items()}
    if len(registration.seeds) > 1:  # whole runs are compared, so their windows need not be kept
        runs = {arm: replace(run, windows={}) for arm, run in runs.items()}
    first = seed == registration.seeds[0]
    return Trial(seed=seed, runs=runs, responses=fault_responses(scenario, timelines, logs) if first else ())


def assess_trials(registration: Registration, children: Iterable[Run]) -> Assessment:
    """A trial that did not finish is missing evidence."""
    digest = registration.digest
    ours = [child for child in children if child.options.get("registration") == digest]
    trials = [msgspec.convert(child.result, Trial) for child in ours if child.state == Run.State.FINISHED]
    runs = {(arm, trial.seed): run for trial in trials for arm, run in trial.runs.items()}
    failures = sorted({f"A trial failed: {child.error}" for child in ours if child.error})
    responses = tuple(response for trial in trials for response in trial.responses)
    return replace(assess(registration, runs, failures), responses=responses)


def _runnable(registration: Registration) -> Simulated:
    name, workload = registration.name, registration.workload
    if not isinstance(workload, Simulated):
        raise InputError(
            f"{name!r} is a measured experiment, which no simulation can settle; use `experiment play`"
        )
    if {registration.candidate.code, registration.baseline.code} != {code_digest(DECIDING)}:
        raise InputError(f"the controller's code has changed since {name!r} was registered; register anew")
    if workload.simulator != code_digest(SIMULATING):
        raise InputError(f"the simulator's code has changed since {name!r} was registered; register anew")
    return workload
