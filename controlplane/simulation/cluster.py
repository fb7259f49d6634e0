"""The simulated cluster's bookkeeping: which pod is where, who holds what, and what has changed."""

from collections import defaultdict

from controlplane.contracts.entities import Constraints, Kind
from controlplane.simulation.faults import Conditions
from controlplane.simulation.scenario import START, Scenario, members
from controlplane.simulation.state import Pod, State

ENVELOPE = "provider"


class Cluster:
    def __init__(self, scenario: Scenario, state: State) -> None:
        self.scenario, self.state = scenario, state
        self.nodes = members(scenario.nodes)
        self.services = members(scenario.services)
        self.tenants = {tenant.name: tenant for tenant in scenario.tenants}
        self.reserving = [tenant for tenant in scenario.tenants if tenant.reserved_cpu]
        self.max_cpu = scenario.max_cpu
        self.used_cpu = 0.0  # in the latest tick
        self.constraints = {
            name: Constraints(
                node_labels=s.node_labels, tolerations=s.tolerations, one_per_node=s.one_per_node
            )
            for name, s in self.services.items()
        }
        self.faults = list(scenario.faults)
        self.conditions = Conditions.at(self.elapsed, self.faults)
        self.dirty: dict[tuple[Kind, str], None] = {}  # to be published at the next observation
        self.residents: dict[str, dict[str, Pod]] = {name: {} for name in self.nodes}
        self.service_cpu: dict[str, float] = defaultdict(float)  # by tenant
        self.batch_cpu: dict[str, float] = defaultdict(float)
        for pod in state.pods.values():
            if pod.node:
                self.residents[pod.node][pod.name] = pod
            if pod.request:
                self.hold(self.batch_cpu, pod.tenant, pod.cpu)
        for name, deployment in state.deployments.items():
            self.hold(self.service_cpu, self.services[name].tenant, deployment.replicas * deployment.cpu)

    @property
    def elapsed(self) -> float:
        return self.state.tick * self.scenario.tick

    @property
    def now(self) -> float:
        return START + self.elapsed

    @property
    def price(self) -> float:
        return self.scenario.provider.cpu_price * self.conditions.price_factor

    def touch(self, kind: Kind, name: str) -> None:
        self.dirty[kind, name] = None

    def hold(self, account: dict[str, float], tenant: str, cpu: float) -> None:
        account[tenant] = round(account[tenant] + cpu, 6)  # or errors would add up over a long run
        self.touch(Kind.TENANT, tenant)
        self.touch(Kind.ENVELOPE, ENVELOPE)

    def pods_of(self, service: str) -> list[Pod]:
        pods = self.state.pods
        return [pods[name] for name in self.state.deployments[service].pods]

    def create_pod(self, owner: str, tenant: str, cpu: float, memory: float) -> Pod:
        """It waits for its first placement."""
        self.state.pods_made += 1
        name = f"{owner}-p{self.state.pods_made}"
        pod = self.state.pods[name] = Pod(
            name=name, tenant=tenant, cpu=cpu, memory=memory, created_at=self.now
        )
        self.touch(Kind.POD, name)
        return pod

    def bind(self, pod: Pod, node: str) -> None:
        pod.node, pod.started_at = node, self.now
        pod.ready_at = self.now + (self.services[pod.service].startup if pod.service else 0.0)
        pod.ready = pod.ready_at <= self.now and not pod.broken
        self.residents[node][pod.name] = pod
        self._touch_pod(pod)

    def delete_pod(self, pod: Pod) -> None:
        del self.state.pods[pod.name]
        if pod.node:
            del self.residents[pod.node][pod.name]
        if pod.service:
            self.state.deployments[pod.service].pods.remove(pod.name)
        self._touch_pod(pod)

    def _touch_pod(self, pod: Pod) -> None:
        self.touch(Kind.POD, pod.name)
        if pod.node:
            self.touch(Kind.NODE, pod.node)
        if pod.service:
            self.touch(Kind.SERVICE, pod.service)
