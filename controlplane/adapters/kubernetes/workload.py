"""One Deployment: the objects that bear on it now, and what must be remembered after they are gone."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from controlplane.adapters.kubernetes.annotations import ADOPTED, RESIZED, Settings, read_settings
from controlplane.adapters.kubernetes.client import MANAGER
from controlplane.adapters.kubernetes.gauge import Gauge, Startups
from controlplane.adapters.kubernetes.inventory import Inventory
from controlplane.adapters.kubernetes.objects import Budget, Deployment, Pod, PodSpec, Resources, Scaler
from controlplane.adapters.kubernetes.pods import (
    is_active,
    oom_kills,
    resources_of,
    seconds,
    steady,
    with_resources,
)
from controlplane.adapters.kubernetes.protection import why_protected
from controlplane.adapters.kubernetes.quantity import amount, quantity
from controlplane.contracts.durations import HOUR
from controlplane.contracts.entities import FULL_POD, OomKill

MOST_UNDONE = 3  # within the hour, after which we leave replicas to the other writer


class InPlace(msgspec.Struct, frozen=True):
    """The CPU that running pods are given. It lapses when someone changes the template's own request."""

    container: str
    template: str
    request: str
    limit: str | None = None


@dataclass
class Eviction:
    at: float
    source: str
    known: set[str]  # the uids of the pods that were there before
    landed: str | None = None


@dataclass(eq=False)
class Workload:
    deployment: Deployment
    pods: list[Pod] = field(default_factory=list)  # the active ones, oldest first
    hpas: list[Scaler] = field(default_factory=list)
    budgets: list[Budget] = field(default_factory=list)
    settings: Settings | None = None  # the last that were valid
    invalid: str | None = None  # what is wrong with the present ones
    protected: str | None = None
    container: str = ""  # the one that is resized
    in_place: InPlace | None = None
    spec: PodSpec = field(default_factory=PodSpec)  # of a pod as it will run, injected containers included

    gauge: Gauge = field(default_factory=Gauge)
    startups: Startups = field(default_factory=Startups)
    pod_left_at: float = 0.0
    oom: OomKill | None = None
    oom_container: str | None = None
    wrote: int | None = None  # the count that we last set, until someone sets another
    undone: deque[tuple[float, str]] = field(default_factory=lambda: deque(maxlen=MOST_UNDONE))
    eviction: Eviction | None = None
    resize_sent: dict[tuple[str, str], float] = field(default_factory=dict)  # by pod uid and request
    in_place_failed: str | None = None
    _read: Deployment | None = None

    @property
    def name(self) -> str:
        return "/".join(self.deployment.key)

    @property
    def net(self) -> Scaler | None:
        """The HPA that we steer."""
        return self.hpas[0] if len(self.hpas) == 1 and ADOPTED in self.hpas[0].metadata.annotations else None

    @property
    def replicas(self) -> int:
        """The count that is ours to set."""
        running = self.deployment.spec.replicas
        return self.net.spec.min_replicas if self.net and running else running

    @property
    def running(self) -> int:
        """The pods that there will be. An HPA may hold more than the floor that we gave it."""
        return max(self.replicas, self.deployment.spec.replicas)

    @property
    def full(self) -> float:
        """The cores at which a pod is full."""
        percent = self.net and self.net.utilization("cpu")  # which `adopt` set
        return steady(self.spec, "cpu") * (percent or 100 * FULL_POD) / 100

    @property
    def ready(self) -> int:
        return sum(pod.status.holds("Ready") for pod in self.pods)

    def notice(self, pod: Pod) -> None:
        """Called for every state of every pod, so a kill is seen even if the pod is deleted at once."""
        self.startups.notice(pod)
        for container, kill in oom_kills(pod):
            if self.oom is None or kill.at > self.oom.at:
                self.oom, self.oom_container = kill, container

    def sync(self, deployment: Deployment, inventory: Inventory, now: float) -> None:
        self.deployment, before = deployment, {pod.metadata.uid for pod in self.pods}
        pods = filter(is_active, inventory.pods_of[deployment.key])
        self.pods = sorted(
            pods, key=lambda pod: (seconds(pod.metadata.creation_timestamp), pod.metadata.name)
        )
        self.hpas, self.budgets = inventory.hpas_of[deployment.key], inventory.budgets_of(deployment)
        living = {pod.metadata.uid for pod in self.pods}
        self.startups.served &= living
        if before - living:
            self.pod_left_at = now
        if self.oom and now - self.oom.at > HOUR:
            self.oom_container = None
        if deployment is not self._read:
            self._read, self.protected = deployment, why_protected(deployment)
            try:
                self.settings, self.invalid = read_settings(deployment.metadata), None
            except ValueError as error:
                self.invalid = str(error)
        self._find_size()
        self._follow_own_writes(now)

    def rival(self, now: float) -> str | None:
        """Who keeps undoing our replica changes."""
        fighting = len(self.undone) == MOST_UNDONE and now - self.undone[0][0] < HOUR
        return self.undone[-1][1] if fighting else None

    def unresized(self) -> list[Pod]:
        """Pods whose kubelet has not yet granted the in-place size."""
        if self.in_place is None:
            return []
        wanted, name = quantity(self.in_place.request), self.container
        return [
            pod
            for pod in self.pods
            for status in pod.status.container_statuses
            if status.name == name and status.resources and amount(status.resources.requests, "cpu") != wanted
        ]

    def _find_size(self) -> None:
        template = self.deployment.spec.template
        own = {one.name: one.resources for one in template.spec.containers}
        default = template.metadata.annotations.get("kubectl.kubernetes.io/default-container")
        named = (self.settings and self.settings.container, self.oom_container, default)
        largest = max(own, key=lambda name: amount(own[name].requests, "cpu"))
        self.container = next((name for name in named if name and name in own), largest)

        # Admission adds sidecars and defaults, which only a pod shows. The template decides sizes.
        spec = self.pods[-1].spec if self.pods else template.spec
        for name, written in own.items():
            admitted = resources_of(spec, name)
            requests = admitted.requests | written.limits | written.requests
            if (wanted := Resources(requests=requests, limits=admitted.limits | written.limits)) != admitted:
                spec = with_resources(spec, name, wanted)
        self.in_place = None if self.in_place_failed else self._read_in_place(own)
        if self.in_place:
            now = resources_of(spec, self.container)
            limits = now.limits | ({"cpu": self.in_place.limit} if self.in_place.limit else {})
            resized = Resources(requests=now.requests | {"cpu": self.in_place.request}, limits=limits)
            spec = with_resources(spec, self.container, resized)
        self.spec = spec

    def _read_in_place(self, own: dict[str, Resources]) -> InPlace | None:
        if text := self.deployment.metadata.annotations.get(RESIZED):
            with suppress(ValueError, KeyError):  # edited by hand, or its container is gone
                size = msgspec.json.decode(text, type=InPlace)
                sound = 0 < quantity(size.request) <= (quantity(size.limit) if size.limit else math.inf)
                if sound and size.container == self.container:
                    return (
                        size
                        if quantity(size.template) == amount(own[size.container].requests, "cpu")
                        else None
                    )
        return None

    def _follow_own_writes(self, now: float) -> None:
        if self.wrote is not None and self.replicas != self.wrote:
            meta, name = (
                (self.net.metadata, "min_replicas") if self.net else (self.deployment.metadata, "replicas")
            )
            others = [manager for manager in meta.managers(name) if manager != MANAGER]
            self.undone.append((now, others[-1] if others else "Another writer"))
            self.wrote = None
        if (eviction := self.eviction) and eviction.landed is None:
            placed = (pod.spec.node_name for pod in self.pods if pod.metadata.uid not in eviction.known)
            eviction.landed = next(filter(None, placed), None)
