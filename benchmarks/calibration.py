"""How often an experiment accepts the real controller over itself, and how often it finds a real gain.

    python -m benchmarks.calibration [EXPERIMENTS]

Each run has noise of its own, and is used in one experiment of each row only.
"""

import sys
from collections import Counter
from itertools import product

from msgspec.structs import replace

from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario_file import parse_scenario
from evaluation.evaluator.acceptance import assess
from evaluation.evaluator.modelled import evaluate_timeline
from evaluation.evaluator.registration import Frozen, Registration, Simulated
from evaluation.evaluator.reports import ARMS

SCENARIO = """
name: noisy
duration: 30m
nodes: [{name: node, count: 4}]
tenants: [{name: shop}]
services: [{name: web, tenant: shop, load: {rate: 400, noise: 0.2}}]
"""
SEEDS, PLANTED = 10, 0.15


def main() -> None:
    experiments = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    scenario, same = parse_scenario(SCENARIO), Frozen(name="coordinated", code="")
    plan = Registration(
        name="calibration",
        candidate=same,
        baseline=same,
        workload=Simulated(name=scenario.name, synthetic=True, scenario=SCENARIO, simulator=""),
        primary="allocated_core_hours",
        margin=0,
        guards={},
        seeds=tuple(range(SEEDS)),
    )
    accepted = Counter()
    for experiment in range(experiments):
        timelines = {}
        for number, run in enumerate(product(ARMS, plan.seeds)):
            simulation = Simulation(replace(scenario, seed=experiment * 2 * SEEDS + number))
            simulation.run()
            timelines[run] = simulation.timeline()
        for saving in (0, PLANTED):
            for (arm, _), timeline in timelines.items():
                timeline.allocated_cpu[:] *= 1 - saving * (arm == "candidate")
            runs = {run: evaluate_timeline(timeline) for run, timeline in timelines.items()}
            for seeds in (SEEDS, 3, 1):
                verdict = assess(replace(plan, seeds=plan.seeds[:seeds]), runs).verdict
                accepted[saving, seeds] += verdict == "accepted"
    print("| Candidate | Pairs | Accepted |\n|---|---|---|")
    for (saving, seeds), count in accepted.items():
        candidate = f"Planted: {saving:.0%} less CPU" if saving else "The same controller"
        print(f"| {candidate} | {seeds} | {count} of {experiments} |")


if __name__ == "__main__":
    main()
