"""Everything that a control loop needs of a cluster, started and stopped together."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Self

from controlplane.adapters.kubernetes import in_place
from controlplane.adapters.kubernetes.annotations import mode_of
from controlplane.adapters.kubernetes.backend import KubernetesBackend
from controlplane.adapters.kubernetes.client import NAMESPACES, ApiError, Client
from controlplane.adapters.kubernetes.collector import Collector
from controlplane.adapters.kubernetes.history import History
from controlplane.adapters.kubernetes.inventory import Inventory
from controlplane.adapters.kubernetes.lease import Leases
from controlplane.adapters.kubernetes.objects import Object
from controlplane.adapters.kubernetes.signals import Signals
from controlplane.adapters.prometheus import live
from controlplane.adapters.prometheus.client import Credentials, Prometheus
from controlplane.contracts.entities import Mode
from controlplane.contracts.options.control import Options
from controlplane.contracts.snapshot import Snapshot

QUERY_TIMEOUT, HISTORY_TIMEOUT = 10.0, 120.0


class LiveCluster:
    """Entering lists the cluster, and raises ApiError if it cannot. Then `scope` names it for the journal."""

    def __init__(self, options: Options, identity: str, clock: Callable[[], float] = time.time) -> None:
        self._options, self._clock = options, clock
        namespace = options.namespace
        self._reader = self._writer = Client.connect(options.kubeconfig, options.context, options.in_cluster)
        if options.actuator_kubeconfig and options.apply:
            self._writer = Client.connect(options.actuator_kubeconfig)
        self.scope = self.scope_by_address = f"{self._reader.server}/{namespace or '*'}"

        self.also_controlled: Callable[[], Iterable[str]] = tuple  # namespaces where a gateway writes for us
        self._stack = ExitStack()
        queries = live.queries(namespace, options.requests_query, options.errors_query, options.latency_query)
        patient = self._prometheus(HISTORY_TIMEOUT)
        self.history = History(patient, queries, namespace, clock) if patient else None
        prometheus = self._prometheus(QUERY_TIMEOUT)
        self.signals = Signals(
            self._reader, namespace, prometheus, queries, options.seconds("interval"), clock
        )
        self.leases = Leases(self._writer, identity)
        hindrance = self.leases.hindrance if options.apply else lambda namespace: None
        self.collector = Collector(Inventory(self._reader, namespace), self.signals, clock, hindrance)

    def __enter__(self) -> Self:
        with self._stack as stack:
            stack.callback(self._reader.close)
            stack.callback(self._writer.close)
            if uid := self._cluster_uid():
                self.scope = f"cluster:{uid}/{self._options.namespace or '*'}"
            for part in (self.collector.inventory, self.leases, self.signals):
                stack.callback(part.stop)
                part.start()
            resizes = in_place.is_supported(self._reader)
            self.backend = KubernetesBackend(self.collector, self._reader, self._writer, self.leases, resizes)
            self.collector.refresh()
            if self.history:
                stack.callback(self.history.stop)
                self.history.start(set(self.collector.workloads))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def before_tick(self, stands_by: bool = False) -> None:
        """An instance that `stands_by` for another of its own database only watches the Leases."""
        if self._options.apply:
            self.collector.refresh_objects()
            workloads = self.collector.workloads.values()
            metas = (one.deployment.metadata for one in workloads if not one.protected)
            # A paused workload keeps its Lease, or pausing it would invite another instance in.
            ours = {meta.namespace for meta in metas if mode_of(meta) in (Mode.CONTROL, Mode.PAUSED)}
            self.leases.hold(ours.union(self.also_controlled()), take=not stands_by)
        self.collector.refresh()

    def after_tick(self, snapshot: Snapshot, may_write: Callable[[], bool]) -> Iterator[tuple[str, str]]:
        """Finish what the tick's writes began. Yields each service that it touches, and what it did."""
        if self.backend.applied and may_write():
            self.backend.announce()
        for workload in self.collector.workloads.values():
            service = snapshot.services.get(workload.name) if workload.in_place else None
            ours = service and service.mode is Mode.CONTROL and "resize" not in service.vetoes
            if (
                service
                and ours
                and not snapshot.blind
                and not self.leases.hindrance(service.tenant)
                and may_write()
            ):
                yield from (
                    (service.name, done)
                    for done in in_place.resize_pods(self._writer, workload, self._clock())
                )

    def troubles(self) -> dict[str, str]:
        """By source, what is not working."""
        inventory, found = self.collector.inventory, self.signals.troubles()
        if problem := inventory.problem():
            found["Kubernetes API"] = f"Nothing is changed, because {problem}."
        if inventory.machines.denied:
            found["nodes"] = "Nodes may not be read, so no pod is moved, and room on nodes is not checked."
        if self.history and self.history.failure:
            found["history"] = self.history.failure
        return found

    def _cluster_uid(self) -> str | None:
        """An address is a poor name: a cluster has several, and inside a pod most clusters have the same."""
        try:
            return self._reader.get(NAMESPACES.path(name="kube-system"), Object).metadata.uid
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return None

    def _prometheus(self, timeout: float) -> Prometheus | None:
        url = self._options.prometheus
        return (
            self._stack.enter_context(Prometheus(url, Credentials.from_environment(), timeout=timeout))
            if url
            else None
        )
