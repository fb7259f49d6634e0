"""What a scenario's types cannot say: that names resolve, bounds are in order and sizes are sane."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from controlplane.contracts.errors import InputError
from controlplane.simulation.faults import Cascade, NodeLoss, targets
from controlplane.simulation.scenario import DagSpec, Group, RequestSpec, Scenario, ServiceSpec, TaskSpec

MOST_NODES, MOST_SERVICES, MOST_PODS, MOST_JOBS = 10_000, 10_000, 200_000, 1_000_000
MOST_SERVICE_TICKS = 10_000_000

Problems = Iterator[tuple[str, str]]  # a field, and what is wrong with it


def check(scenario: Scenario) -> Scenario:
    for field, problem in _problems(scenario):
        raise InputError(f"{field}: {problem}")
    return scenario


def _problems(scenario: Scenario) -> Problems:
    yield from _size(scenario)  # first, so that nothing huge is spelled out
    yield from _repeats((f"tenants[{i}]", [tenant.name]) for i, tenant in enumerate(scenario.tenants))
    yield from _repeats(_named("nodes", scenario.nodes))
    yield from _repeats(_named("services", scenario.services))
    yield from _repeats([*_named("requests", scenario.requests), *_named("dags", scenario.dags)])
    tenants = {tenant.name for tenant in scenario.tenants}
    for field in ("services", "requests", "dags"):
        for index, spec in enumerate(getattr(scenario, field)):
            where = f"{field}[{index}]"
            if spec.tenant not in tenants:
                yield f"{where}.tenant", f"there is no tenant {spec.tenant!r}"
            if isinstance(spec, DagSpec):
                yield from _dag(where, spec, scenario)
            else:
                yield from _fits(where, spec, scenario)
            if isinstance(spec, ServiceSpec):
                yield from _service(where, spec)
    yield from _provider(scenario)
    yield from _faults(scenario)


def _size(scenario: Scenario) -> Problems:
    services = sum(spec.count for spec in scenario.services)
    jobs = sum(spec.count for spec in scenario.requests) + sum(d.count * len(d.tasks) for d in scenario.dags)
    pods = sum(spec.count * max(spec.max_replicas, spec.replicas or 0) for spec in scenario.services)
    ticks = (scenario.duration + scenario.history) / scenario.tick
    if scenario.duration < scenario.tick:
        yield "duration", "it is shorter than one tick"
    for field, what, size, most in (
        ("nodes", "nodes", sum(spec.count for spec in scenario.nodes), MOST_NODES),
        ("services", "services", services, MOST_SERVICES),
        ("services", "pods at max_replicas", pods, MOST_PODS),
        ("requests", "requests and tasks", jobs, MOST_JOBS),
        ("duration", "ticks times services", ticks * max(1, services), MOST_SERVICE_TICKS),
    ):
        if size > most:
            yield field, f"{size:,.0f} {what} are more than the limit of {most:,}"


def _named(field: str, groups: Sequence[Group]) -> list[tuple[str, list[str]]]:
    return [(f"{field}[{index}]", group.names()) for index, group in enumerate(groups)]


def _repeats(entries: Iterable[tuple[str, list[str]]]) -> Problems:
    seen: set[str] = set()
    for where, names in entries:
        if repeated := seen.intersection(names):
            yield f"{where}.name", f"{min(repeated)!r} is used twice"
        seen.update(names)


def _fits(where: str, spec: ServiceSpec | RequestSpec | TaskSpec, scenario: Scenario) -> Problems:
    roomy = [node for node in scenario.nodes if node.cpu >= spec.cpu]
    if not roomy:
        yield f"{where}.cpu", f"no node has {spec.cpu:g} cores"
    elif all(node.memory < spec.memory for node in roomy):
        yield f"{where}.memory", "no node with enough cores has that much"


def _service(where: str, spec: ServiceSpec) -> Problems:
    if spec.min_replicas > spec.max_replicas:
        yield f"{where}.min_replicas", f"{spec.min_replicas} is above max_replicas, {spec.max_replicas}"
    if spec.load.rates and spec.load.rate is not None:
        yield f"{where}.load", "give rate or rates, not both"
    if spec.latency > spec.latency_slo:
        yield f"{where}.latency", "it is above latency_slo"
    for field, size, bounds in (
        ("cpu", spec.cpu, spec.cpu_bounds),
        ("memory", spec.memory, spec.memory_bounds),
    ):
        if bounds and not bounds[0] <= size <= bounds[1]:
            yield f"{where}.{field}_bounds", f"they must be [least, most], with {field} between them"


def _dag(where: str, spec: DagSpec, scenario: Scenario) -> Problems:
    yield from _repeats((f"{where}.tasks[{index}]", [task.name]) for index, task in enumerate(spec.tasks))
    graph = {task.name: task.after for task in spec.tasks}
    for index, task in enumerate(spec.tasks):
        yield from _fits(f"{where}.tasks[{index}]", task, scenario)
        for name in task.after:
            if name not in graph:
                yield f"{where}.tasks[{index}].after", f"there is no task {name!r}"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        yield f"{where}.tasks", f"they depend on each other: {' -> '.join(error.args[1])}"


def _provider(scenario: Scenario) -> Problems:
    provider, most = scenario.provider, scenario.max_cpu
    for field, cpu in (("cpu", provider.cpu or 0), ("min_cpu", provider.min_cpu)):
        if cpu > most:
            yield f"provider.{field}", f"{cpu:g} is above the provider's maximum of {most:g} cores"
    if (reserved := sum(tenant.reserved_cpu for tenant in scenario.tenants)) > most:
        yield "tenants", f"reserved_cpu adds up to {reserved:g}, and the provider has {most:g} cores"


def _faults(scenario: Scenario) -> Problems:
    nodes = {name for group in scenario.nodes for name in group.names()}
    services = {name for group in scenario.services for name in group.names()}
    for index, fault in enumerate(scenario.faults):
        what, known = ("node", nodes) if isinstance(fault, NodeLoss | Cascade) else ("service", services)
        field = "nodes" if isinstance(fault, Cascade) else what
        for name in targets(fault):
            if name not in known:
                some = f" (one is {min(known)!r})" if known else ""
                yield f"faults[{index}].{field}", f"there is no {what} {name!r}{some}"
