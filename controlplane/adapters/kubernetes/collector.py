"""Keeps the World in step with the cluster. Only what has changed is built again."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from controlplane.adapters.kubernetes import limits
from controlplane.adapters.kubernetes.annotations import Settings
from controlplane.adapters.kubernetes.inventory import Changed, Inventory
from controlplane.adapters.kubernetes.load import measure
from controlplane.adapters.kubernetes.nodes import as_node
from controlplane.adapters.kubernetes.objects import Key
from controlplane.adapters.kubernetes.pods import deployment_of
from controlplane.adapters.kubernetes.services import as_service
from controlplane.adapters.kubernetes.signals import Signals
from controlplane.adapters.kubernetes.workload import Workload
from controlplane.contracts.entities import Kind, Tenant
from controlplane.contracts.samples import Sample
from controlplane.contracts.snapshot import Snapshot, World


class Collector:
    def __init__(
        self,
        inventory: Inventory,
        signals: Signals,
        clock: Callable[[], float],
        hindrance: Callable[[str], str | None],
    ) -> None:
        self.inventory, self.signals, self.clock = inventory, signals, clock
        self.workloads: dict[Key, Workload] = {}
        self._hindrance = hindrance
        self._world = World()
        self._samples: dict[Key, Sample] = {}
        self._claims: dict[str, dict[str, limits.Claim]] = defaultdict(dict)  # by namespace and name

    def refresh(self) -> None:
        """Take in the latest measurements.

        It is done between ticks, so that no proposal goes stale by them.
        """
        now = self.clock()
        changed = self._take_in()
        changed.deployments |= self.workloads.keys()
        changed.nodes.update(name for _, name in self.inventory.machines.items)
        self._samples, traffic = self.signals.pod_samples(), self.signals.traffic()
        for workload in (synced := self._sync(changed, now)):
            load = measure(workload.pods, self._samples, workload.startups.served, workload.pod_left_at, now)
            settings = workload.settings or Settings()
            workload.gauge.update(
                load, traffic.get(workload.deployment.key), settings, workload.full, workload.ready, now
            )
        self._publish(synced, changed, now)

    def refresh_objects(self) -> None:
        now, changed = self.clock(), self._take_in()
        self._publish(self._sync(changed, now), changed, now)

    def observe(self) -> Snapshot:
        blind = self.inventory.problem()
        self.refresh_objects()
        return self._world.snapshot(self.clock(), blind)

    def allowances(self, namespace: str) -> dict[str, tuple[float, float]]:
        return limits.allowances(self.inventory.quotas_in[namespace], self._claims[namespace].values())

    def _take_in(self) -> Changed:
        changed = self.inventory.take_in()
        for key in changed.deployments:
            deployment, known = self.inventory.deployments.items.get(key), self.workloads.get(key)
            if deployment and not (known and known.deployment.metadata.uid == deployment.metadata.uid):
                self.workloads[key] = Workload(deployment)
                changed.pods += ((None, pod) for pod in self.inventory.pods_of[key])
        for _, pod in changed.pods:
            if pod and (owner := deployment_of(pod)) and (workload := self.workloads.get(owner)):
                workload.notice(pod)
        return changed

    def _sync(self, changed: Changed, now: float) -> list[Workload]:
        synced = []
        for key in sorted(changed.deployments & self.workloads.keys()):
            (namespace, name), workload = key, self.workloads[key]
            changed.namespaces.add(namespace)
            if deployment := self.inventory.deployments.items.get(key):
                workload.sync(deployment, self.inventory, now)
                synced.append(workload)
                unborn, cost = max(0, workload.running - len(workload.pods)), limits.pod_cost(workload.spec)
                self._claims[namespace][name] = limits.Claim(workload.running, unborn, cost)
            else:
                del self.workloads[key], self._claims[namespace][name]
                self._world.remove(Kind.SERVICE, workload.name)
        return synced

    def _publish(self, workloads: Iterable[Workload], changed: Changed, now: float) -> None:
        world, inventory = self._world, self.inventory
        allowed = {namespace: self.allowances(namespace) for namespace in sorted(changed.namespaces)}
        for namespace, quota in allowed.items():
            claims = self._claims[namespace].values()
            if quota or claims:
                limit, taken = quota.get(limits.CPU) or (None, limits.claimed(claims, limits.CPU))
                world.put(Tenant(name=namespace, tenant=namespace, cpu_limit=limit, allocated_cpu=taken))
            else:
                del self._claims[namespace]
                world.remove(Kind.TENANT, namespace)
        for workload in workloads:
            namespace = workload.deployment.metadata.namespace
            world.put(as_service(workload, inventory, allowed[namespace], self._hindrance(namespace), now))
        for name in sorted(changed.nodes):
            if machine := inventory.machines.items.get(("", name)):
                sample = self.signals.nodes.value.get(machine.key)
                world.put(
                    as_node(machine, inventory.pods_on[name], self._samples, sample, not inventory.namespace)
                )
            else:
                world.remove(Kind.NODE, name)
