"""The cluster's resources, kept from watches, and listed by what has changed since a cursor."""

import threading
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from controlplane.adapters.kubernetes import client as api
from controlplane.adapters.kubernetes.gated.jobs import Work, concerns_us
from controlplane.adapters.kubernetes.gated.marks import JOBS, Job
from controlplane.adapters.kubernetes.gated.namespace import Namespace
from controlplane.adapters.kubernetes.objects import Deployment, Machine, Pod, Quota
from controlplane.adapters.kubernetes.watch import Watch
from controlplane.contracts.entities import Kind
from controlplane.contracts.gateway import Listing, Resource, UnavailableError

LONGEST_LOG = 20_000  # a caller that is further behind gets everything


class Catalogue:
    def __init__(self, client: api.Client, namespace: str | None) -> None:
        self.jobs = Watch(client, JOBS, Job, namespace)
        self.pods = Watch(client, api.PODS, Pod, namespace)
        self.quotas = Watch(client, api.QUOTAS, Quota, namespace)
        self._machines = Watch(client, api.NODES, Machine, None)
        self._tables: dict[Watch[Any], Callable[[Namespace], dict[str, Any]]] = {
            self.jobs: lambda space: space.works,
            self.pods: lambda space: space.pods,
            self.quotas: lambda space: space.quotas,
            Watch(client, api.DEPLOYMENTS, Deployment, namespace): lambda space: space.deployments,
        }
        self._watches = [*self._tables, self._machines]
        self._namespaces: dict[str, Namespace] = {}
        self._resources: dict[str, dict[str, Resource]] = {}  # by namespace, then key
        self._epoch = uuid4().hex
        self._log: list[tuple[str, str]] = []  # the namespace and key of each change
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def start(self) -> None:
        for watch in self._watches:
            watch.start()
        threading.Thread(target=self._keep_up, name="catalogue", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        for watch in self._watches:
            watch.stop()

    def find(self, kind: Kind, name: str) -> Resource | None:
        with self._lock:
            self._take_in()
            return self._resources.get(name.partition("/")[0], {}).get(kind.key(name))

    def job_version(self, namespace: str, name: str) -> str:
        with self._lock:
            job = self.jobs.items.get((namespace, name))
            return job.metadata.resource_version if job else ""

    def changes(self, cursor: str) -> Listing:
        with self._lock:
            self._take_in()
            epoch, _, place = cursor.partition("-")
            cursor = f"{self._epoch}-{len(self._log)}"
            if epoch != self._epoch or not place.isdecimal():
                everything = [one for space in self._resources.values() for one in space.values()]
                return Listing(cursor=cursor, complete=True, resources=everything, namespaced=True)
            found = {key: self._resources.get(space, {}).get(key) for space, key in self._log[int(place) :]}
            return Listing(
                cursor=cursor,
                complete=False,
                resources=[one for one in found.values() if one],
                removed=[key for key, one in found.items() if one is None],
                namespaced=True,
            )

    def _keep_up(self) -> None:
        """Events would pile up while no controller asks."""
        while not self._stopping.wait(1.0):
            with self._lock:
                self._drain()

    def _take_in(self) -> None:
        problem = next(filter(None, (watch.problem() for watch in self._watches)), None)
        self._drain()
        if problem:
            raise UnavailableError(f"The gateway cannot see its cluster: {problem}.")

    def _drain(self) -> None:
        changed = set()
        for watch, table_of in self._tables.items():
            for before, after in watch.drain():
                namespace, name = (after or before).key  # type: ignore[union-attr]  # one of them is there
                table = table_of(self._namespaces.setdefault(namespace, Namespace(namespace)))
                if isinstance(after, Job):
                    after = Work(after) if concerns_us(after) else None
                if after is None:
                    table.pop(name, None)
                else:
                    table[name] = after
                changed.add(namespace)
        if any(_rules_of(before) != _rules_of(after) for before, after in list(self._machines.drain())):
            changed.update(self._resources)
        for namespace in changed:
            self._rebuild(namespace)
        if len(self._log) > LONGEST_LOG:
            self._epoch, self._log = uuid4().hex, []

    def _rebuild(self, namespace: str) -> None:
        space, before = self._namespaces[namespace], self._resources.pop(namespace, {})
        after = {one.key: one for one in space.resources(self._machines.items.values())}
        self._log += [(namespace, key) for key in before | after if before.get(key) != after.get(key)]
        if after:
            self._resources[namespace] = after
        if space == Namespace(namespace):
            del self._namespaces[namespace]


def _rules_of(machine: Machine | None) -> object:
    return machine and (machine.metadata.labels, machine.spec.taints)
