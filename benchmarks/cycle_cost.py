"""What a cycle costs after one change, by cluster size: `python -m benchmarks.cycle_cost`.

Nodes and tenants grow with the services. One service's demand jumps, and the cycles that follow are timed
until all is quiet: the scale-up, the envelope and each new pod's placement, with the simulator's own part.
"""

import statistics
import time
from collections.abc import Iterator

from msgspec.structs import replace

from benchmarks.simulated_day import busy_cluster
from controlplane.contracts.durations import HOUR
from controlplane.contracts.entities import Kind
from controlplane.simulation.run import Simulation

SIZES, ROUNDS, CHANGES = (100, 1000), 5, 50


def costs(services: int) -> Iterator[float]:
    simulation = Simulation(busy_cluster(services, HOUR))
    for _ in range(5):
        simulation.step()
    simulation.controller.tick()
    cluster = simulation.simulator.cluster
    for name, deployment in list(cluster.state.deployments.items())[:: services // CHANGES]:
        assert deployment.usage
        demand = (deployment.replicas + 1) * cluster.services[name].pod_rps
        deployment.usage, before = replace(deployment.usage, demand=demand), deployment.replicas
        cluster.touch(Kind.SERVICE, name)
        began, cycles = time.process_time(), 1
        while simulation.controller.step():
            cycles += 1
        yield (time.process_time() - began) / cycles
        assert deployment.replicas > before, "the change was not answered"


def main() -> None:
    samples: dict[int, list[float]] = {size: [] for size in SIZES}
    for _ in range(ROUNDS):
        for size in SIZES:
            samples[size] += costs(size)
    small, large = (statistics.median(samples[size]) for size in SIZES)
    for size, cost in zip(SIZES, (small, large), strict=True):
        print(f"{size:>5} services: {cost * 1e6:.0f} microseconds of CPU a cycle (median)")
    print(f"Ratio: {large / small:.2f}")


if __name__ == "__main__":
    main()
