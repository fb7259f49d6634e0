"""A simulated day of many services under all eight roles: `python -m benchmarks.simulated_day [SERVICES]`."""

import sys

from benchmarks.timing import stopwatch
from controlplane.contracts.durations import DAY, HOUR
from controlplane.simulation.faults import CrashLoop, MemoryLeak, NodeLoss
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario import Load, NodeSpec, RequestSpec, Scenario, ServiceSpec, TenantSpec
from controlplane.simulation.units import GIB


def busy_cluster(services: int, duration: float) -> Scenario:
    """Ten services to a tenant, each with its own daily wave and about five pods, in three zones."""
    tenants = [f"tenant-{number}" for number in range(max(1, services // 10))]
    return Scenario(
        name="busy-cluster",
        duration=duration,
        nodes=tuple(NodeSpec(name=zone, zone=zone, count=services // 5 + 1, cpu=16) for zone in "abc"),
        tenants=tuple(TenantSpec(name=name) for name in tenants),
        services=tuple(
            ServiceSpec(
                name=f"service-{number}",
                tenant=tenants[number % len(tenants)],
                load=Load(rate=100 + 20 * (number % 10), swing=0.5, peak_at=number % 24 * HOUR),
                memory_bounds=(GIB / 4, 2 * GIB),
            )
            for number in range(services)
        ),
        requests=(RequestSpec(name="job", tenant=tenants[0], count=280, every=300, cpu=2, duration=900),),
        faults=(
            CrashLoop(at=3 * HOUR, service="service-0"),
            MemoryLeak(at=6 * HOUR, duration=HOUR, service="service-0", per_minute=GIB / 100),
            NodeLoss(at=9 * HOUR, duration=HOUR, node="a-1"),
        ),
    )


def main() -> None:
    services = int(sys.argv[1]) if len(sys.argv) > 1 else 50
    with stopwatch() as cost:
        result = Simulation(busy_cluster(services, DAY)).run()
    print(f"A day of {services} services: {cost}")
    print(f"Mutations: {sum(role.selected for role in result.roles.values()):,}")
    print(f"Good requests (modelled): {result.totals.good_share:.3%}")


if __name__ == "__main__":
    main()
