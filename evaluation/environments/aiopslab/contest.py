"""Our agent against the best constant answer, on the stand-in's problems."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from statistics import fmean

from controlplane.adapters.aiopslab.sessions import SessionResult, succeeded
from controlplane.contracts.entities import Record
from controlplane.execution.journal import MemoryStore
from evaluation.environments.aiopslab.agent import Agent
from evaluation.environments.aiopslab.stand_in import FAULTS, HARMLESS, SERVICES, Problem

CASES = {
    "detection": (*FAULTS, *HARMLESS),
    "localization": (*FAULTS, *HARMLESS),
    "analysis": tuple(FAULTS),
    "mitigation": ("oom", "crash-loop"),  # those that keep pods down until someone acts
}
CONSTANTS: dict[str, list[object]] = {
    "detection": ["Yes", "No"],
    "localization": [[], *([name] for name in SERVICES)],
    "analysis": [
        {"system_level": level, "fault_type": kind} for level, kind in dict.fromkeys(FAULTS.values())
    ],
    "mitigation": [None],
}


class TaskScore(Record, frozen=True, kw_only=True):
    """Shares of the problems that were solved."""

    problems: int
    agent: float
    constant: float  # the best one, chosen in hindsight
    by_fault: dict[str, float]  # the agent's


def contest(
    seeds: range, progress: Callable[[float, str], None] = lambda share, note: None
) -> dict[str, TaskScore]:
    scores = {}
    for turn, (task, cases) in enumerate(CASES.items()):
        solved, constants = defaultdict(list), defaultdict(list)
        for done, seed in enumerate(seeds):
            progress((turn + done / len(seeds)) / len(CASES), task)
            for fault in cases:
                problem = Problem(task, fault, seed)
                solved[fault].append(bool(succeeded(solve(problem).results)))
                # Only a mitigation is graded by the state of the cluster, which the agent has now changed.
                untouched = Problem(task, fault, seed) if task == "mitigation" else problem
                for index, answer in enumerate(CONSTANTS[task]):
                    constants[index].append(bool(succeeded(untouched.grade(answer))))
        by_fault = {fault: fmean(outcomes) for fault, outcomes in solved.items()}
        scores[task] = TaskScore(
            problems=len(cases) * len(seeds),
            agent=fmean(by_fault.values()),
            constant=max(map(fmean, constants.values())),
            by_fault=by_fault,
        )
    return scores


def solve(problem: Problem) -> SessionResult:
    lab = problem.lab
    with closing(Agent(True, MemoryStore(), lambda: lab.simulator.now, lab.pass_time)) as agent:
        return asyncio.run(problem.play(agent))
