"""The share of a core, and the memory, that forecasting, retraining and sizing take for many live services.

python -m benchmarks.forecasting [SERVICES]

Each service is handed a fortnight of generated history, then measured every 15 s and observed every 5 s.
"""

import sys
import time

import numpy as np
from msgspec.structs import replace

from benchmarks.timing import peak_megabytes
from controlplane.contracts.entities import Kind, Service, Usage
from controlplane.contracts.snapshot import World
from controlplane.contracts.trace import Trace
from controlplane.policy.replicas import ObjectiveRule
from controlplane.prediction.generated import generate
from controlplane.prediction.history import SLOT, WEEK
from controlplane.prediction.predictor import Predictor

TICK, SCRAPE, MINUTES = 5, 15, 20


def run(count: int) -> tuple[float, list[float]]:
    """CPU seconds to hand over the history, and for each tick."""
    random = np.random.default_rng(0)
    loads = [generate(random, 2 * WEEK + 30).astype(float) for _ in range(min(count, 20))]
    services = [Service(name=f"s{number}", replicas=50, ready=50) for number in range(count)]
    predictor, rule, world, ticks = Predictor(), ObjectiveRule(), World(), []
    began = time.process_time()
    for number, service in enumerate(services):
        predictor.learn(service, Trace("", 0, SLOT, loads[number % len(loads)][: 2 * WEEK]))
    handover = time.process_time() - began
    for second in range(SCRAPE, MINUTES * 60, TICK):
        now = 2 * WEEK * SLOT + second
        for number, service in enumerate(services if second % SCRAPE == 0 else ()):
            demand = loads[number % len(loads)][2 * WEEK + second // 60] * random.uniform(0.95, 1.05)
            world.put(replace(service, usage=Usage(at=now, demand=float(demand))))
        snapshot, began = world.snapshot(now), time.process_time()
        predictor.observe(snapshot, {Kind.SERVICE: snapshot.services})
        for name, service in snapshot.services.items():
            rule.plan(service, predictor.forecasts.get(name), now)
        ticks.append(time.process_time() - began)
    return handover, ticks


if __name__ == "__main__":
    services = int(sys.argv[1]) if sys.argv[1:] else 1000
    run(1)  # compiles
    before = peak_megabytes()
    handover, ticks = run(services)
    print(f"{services} services: history handed over in {handover:.1f} s")
    print(f"{np.mean(ticks) / TICK:.1%} of a core while studying it; longest tick {max(ticks):.2f} s")
    print(f"{peak_megabytes() - before:.0f} MB more memory, {peak_megabytes():.0f} MB in all")
