"""Every watched object, indexed by what it bears on, with a note of what has changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from controlplane.adapters.kubernetes import client as api
from controlplane.adapters.kubernetes.objects import (
    Budget,
    Deployment,
    Key,
    LimitRange,
    Machine,
    Object,
    Pod,
    Quota,
    Scaler,
)
from controlplane.adapters.kubernetes.placement import selects
from controlplane.adapters.kubernetes.pods import deployment_of, has_ended
from controlplane.adapters.kubernetes.watch import Watch


class Index[G, T: Object]:
    """Objects by the group that they belong to. `group_of` gives None for those that belong to none."""

    def __init__(self, group_of: Callable[[T], G | None]) -> None:
        self._group_of = group_of
        self._groups: dict[G, dict[Key, T]] = defaultdict(dict)

    def __getitem__(self, group: G) -> list[T]:
        return list(self._groups[group].values()) if group in self._groups else []

    def change(self, before: T | None, after: T | None) -> set[G]:
        """Returns the groups that it touched."""
        touched = set()
        if before and (group := self._group_of(before)) is not None:
            del self._groups[group][before.key]
            if not self._groups[group]:
                del self._groups[group]
            touched.add(group)
        if after and (group := self._group_of(after)) is not None:
            self._groups[group][after.key] = after
            touched.add(group)
        return touched


@dataclass
class Changed:
    deployments: set[Key] = field(default_factory=set)
    nodes: set[str] = field(default_factory=set)
    namespaces: set[str] = field(default_factory=set)
    pods: list[tuple[Pod | None, Pod | None]] = field(default_factory=list)  # every step, before and after


def _budget_group(budget: Budget) -> tuple[str, ...]:
    """One of the labels that it demands, so that a workload need not be tried against every budget."""
    labels = budget.spec.selector.match_labels if budget.spec.selector else {}
    return budget.metadata.namespace, *min(labels.items(), default=())


class Inventory:
    def __init__(self, client: api.Client, namespace: str | None) -> None:
        self.namespace = namespace
        self.deployments = Watch(client, api.DEPLOYMENTS, Deployment, namespace)
        self.pods = Watch(client, api.PODS, Pod, namespace)
        self.machines = Watch(client, api.NODES, Machine, None, optional=True)
        self.hpas = Watch(client, api.HPAS, Scaler, namespace)
        self.scaled_objects = Watch(client, api.SCALED_OBJECTS, Scaler, namespace, optional=True)
        self.vpas = Watch(client, api.VPAS, Scaler, namespace, optional=True)
        self.budgets = Watch(client, api.BUDGETS, Budget, namespace)
        self.quotas = Watch(client, api.QUOTAS, Quota, namespace)
        self.limit_ranges = Watch(client, api.LIMIT_RANGES, LimitRange, namespace)
        self._watches: list[Watch[Any]] = [one for one in vars(self).values() if isinstance(one, Watch)]

        self.pods_of: Index[Key, Pod] = Index(deployment_of)
        self.pods_on: Index[str, Pod] = Index(
            lambda pod: None if has_ended(pod) else pod.spec.node_name or None
        )
        self.hpas_of: Index[Key, Scaler] = Index(lambda scaler: scaler.target)
        self.scaled_objects_of: Index[Key, Scaler] = Index(lambda scaler: scaler.target)
        self.vpas_of: Index[Key, Scaler] = Index(lambda scaler: scaler.target)
        self.quotas_in: Index[str, Quota] = Index(lambda quota: quota.metadata.namespace)
        self.limit_ranges_in: Index[str, LimitRange] = Index(lambda limits: limits.metadata.namespace)
        self._budgets: Index[tuple[str, ...], Budget] = Index(_budget_group)

    def start(self) -> None:
        for watch in self._watches:
            watch.start()

    def stop(self) -> None:
        for watch in self._watches:
            watch.stop()

    def problem(self) -> str | None:
        return next(filter(None, (watch.problem() for watch in self._watches)), None)

    def budgets_of(self, deployment: Deployment) -> list[Budget]:
        namespace, labels = deployment.metadata.namespace, deployment.spec.template.metadata.labels
        groups: Iterable[tuple[str, ...]] = ((namespace, *label) for label in ((), *labels.items()))
        return [one for group in groups for one in self._budgets[group] if selects(one.spec.selector, labels)]

    def take_in(self) -> Changed:
        """Budgets and limit ranges mark nothing as changed: they are read again for each tick."""
        changed = Changed(pods=list(self.pods.drain()))
        for step in changed.pods:
            changed.deployments |= self.pods_of.change(*step)
            changed.nodes |= self.pods_on.change(*step)
        changed.deployments.update(one.key for pair in self.deployments.drain() for one in pair if one)
        changed.nodes.update(one.metadata.name for pair in self.machines.drain() for one in pair if one)
        feeds: tuple[tuple[Watch[Any], Index[Any, Any], set[Any]], ...] = (
            (self.hpas, self.hpas_of, changed.deployments),
            (self.scaled_objects, self.scaled_objects_of, changed.deployments),
            (self.vpas, self.vpas_of, changed.deployments),
            (self.quotas, self.quotas_in, changed.namespaces),
            (self.limit_ranges, self.limit_ranges_in, set()),
            (self.budgets, self._budgets, set()),
        )
        for watch, index, touched in feeds:
            for before, after in watch.drain():
                touched |= index.change(before, after)
        return changed
