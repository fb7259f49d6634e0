from typing import Annotated

from msgspec import Meta

from controlplane.contracts.addresses import check_gateway, check_name, check_prometheus
from controlplane.contracts.durations import parse_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.options import RunOptions
from controlplane.contracts.replay import RIVALS

Query = Annotated[str, Meta(max_length=8000)]
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.05, 10.0  # the writer's lease is renewed by the tick


class Options(RunOptions, frozen=True, kw_only=True):
    title = "Advise or control a cluster"
    queue = "control"
    resumable = True

    kubeconfig: Annotated[str | None, Meta(description="The kubeconfig file that names the cluster.")] = None
    context: Annotated[str | None, Meta(description="One of its contexts. Default: its current one.")] = None
    in_cluster: Annotated[bool, Meta(description="Use the service account of the pod that this runs in.")] = (
        False
    )
    namespace: Annotated[str | None, Meta(description="Only this namespace. Default: all.")] = None
    apply: Annotated[
        bool, Meta(description="Change the workloads that have opted in. Without it, only advise.")
    ] = False
    actuator_kubeconfig: Annotated[str | None, Meta(description="A second identity, used only to write.")] = (
        None
    )
    prometheus: Annotated[
        str | None, Meta(description="Read requests, errors, latency and history here.")
    ] = None
    requests_query: Annotated[
        Query, Meta(description="PromQL for offered requests a second, by workload.")
    ] = ""
    errors_query: Annotated[Query, Meta(description="PromQL for failed requests a second, by workload.")] = ""
    latency_query: Annotated[Query, Meta(description="PromQL for latency in seconds, by workload.")] = ""
    gateway: Annotated[str | None, Meta(description="The gateway through which roles B, C, E and H act.")] = (
        None
    )
    policy: Annotated[str | None, Meta(description="A stored policy, in place of the default one.")] = None
    interval: Annotated[str, Meta(description="How often to look at the load.")] = "2s"
    duration: Annotated[str | None, Meta(description="Stop after this long. Default: never.")] = None

    def __post_init__(self) -> None:
        if (self.kubeconfig and self.in_cluster) or not (self.has_cluster or self.gateway):
            raise InputError("name the cluster with either --kubeconfig FILE or --in-cluster")
        if self.namespace is not None:
            check_name(self.namespace, "a namespace")
        if self.prometheus:
            check_prometheus(self.prometheus)
        if (self.requests_query or self.errors_query or self.latency_query) and not self.prometheus:
            raise InputError("a query needs --prometheus URL")
        if self.gateway:
            check_gateway(self.gateway)
        if not SHORTEST_INTERVAL <= self.seconds("interval") <= LONGEST_INTERVAL:
            raise InputError("--interval must be from 50ms to 10s")
        if self.duration:
            self.seconds("duration")
        if self.policy and self.policy.lower() in RIVALS:
            raise InputError(f"{self.policy} is only a rival in replays; --policy takes a stored policy")

    def seconds(self, field: str) -> float:
        return parse_duration(getattr(self, field), f"--{field}")

    @property
    def has_cluster(self) -> bool:
        return bool(self.kubeconfig or self.in_cluster)

    @property
    def source(self) -> str:
        return "live"

    @property
    def label(self) -> str:
        whole = "the cluster" if self.has_cluster else "a gateway"
        scope = f"namespace {self.namespace}" if self.namespace else whole
        return f"{'Control of' if self.apply else 'Advice on'} {scope}"

    @property
    def needs_administrator(self) -> bool:
        return True
