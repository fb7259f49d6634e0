"""The fields of Kubernetes objects that we read. Everything else is skipped while decoding."""

from datetime import datetime
from typing import Any

from msgspec import Struct, field

Amounts = dict[str, str]  # resource -> quantity
Key = tuple[str, str]  # namespace, name


class Part(Struct, frozen=True, kw_only=True, rename="camel", gc=False):
    pass


class Owner(Part, frozen=True):
    kind: str = ""
    name: str = ""


class Meta(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()


class Object(Part, frozen=True):
    metadata: Meta = Meta()

    @property
    def key(self) -> Key:
        return self.metadata.namespace, self.metadata.name


class _SpecFields(Part, frozen=True):
    replicas: Part | None = field(default=None, name="f:replicas")
    min_replicas: Part | None = field(default=None, name="f:minReplicas")
    template: Part | None = field(default=None, name="f:template")


class _Fields(Part, frozen=True):
    spec: _SpecFields = field(default=_SpecFields(), name="f:spec")


class Manager(Part, frozen=True):
    manager: str = ""
    fields_v1: _Fields = _Fields()


class ManagedMeta(Meta, frozen=True):
    managed_fields: tuple[Manager, ...] = ()

    def managers(self, spec_field: str) -> list[str]:
        return [
            one.manager for one in self.managed_fields if getattr(one.fields_v1.spec, spec_field) is not None
        ]


class Requirement(Part, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Selector(Part, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()  # only in a node selector term


class Resources(Part, frozen=True):
    requests: Amounts = {}
    limits: Amounts = {}


class ResizePolicy(Part, frozen=True):
    resource_name: str
    restart_policy: str


class Container(Part, frozen=True):
    name: str
    image: str = ""
    resources: Resources = Resources()
    restart_policy: str = ""  # "Always" makes an init container a sidecar
    resize_policy: tuple[ResizePolicy, ...] = ()


class Taint(Part, frozen=True):
    """Also a toleration, which adds the operator."""

    key: str = ""
    value: str = ""
    effect: str = ""
    operator: str = "Equal"


class NodeSelector(Part, frozen=True):
    node_selector_terms: tuple[Selector, ...] = ()


class NodeAffinity(Part, frozen=True):
    required: NodeSelector | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class PodTerm(Part, frozen=True):
    topology_key: str = ""
    label_selector: Selector | None = None
    when_unsatisfiable: str = ""  # only in a spread constraint


class PodAffinity(Part, frozen=True):
    required: tuple[PodTerm, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(Part, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Volume(Part, frozen=True):
    persistent_volume_claim: Part | None = None
    host_path: Part | None = None


class Named(Part, frozen=True):
    name: str = ""


class PodSpec(Part, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()  # for the pod as a whole
    overhead: Amounts = {}
    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Taint, ...] = ()
    topology_spread_constraints: tuple[PodTerm, ...] = ()
    scheduling_gates: tuple[Named, ...] = ()
    volumes: tuple[Volume, ...] = ()


class Condition(Part, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    last_transition_time: datetime | None = None


class StateDetail(Part, frozen=True):
    reason: str = ""
    finished_at: datetime | None = None


class ContainerState(Part, frozen=True):
    waiting: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Part, frozen=True):
    name: str
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    resources: Resources | None = None  # what the kubelet has really granted


class Conditions(Part, frozen=True):
    conditions: tuple[Condition, ...] = ()

    def condition(self, kind: str) -> Condition:
        return next((one for one in self.conditions if one.type == kind), None) or Condition(type=kind)

    def holds(self, kind: str) -> bool:
        return self.condition(kind).status == "True"


class PodStatus(Conditions, frozen=True):
    phase: str = "Pending"
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class RollingUpdate(Part, frozen=True):
    max_surge: int | str = 0
    max_unavailable: int | str = 0


class Strategy(Part, frozen=True):
    rolling_update: RollingUpdate | None = None  # None: all pods stop before any starts


class DeploymentSpec(Part, frozen=True):
    replicas: int = 0
    template: Pod = Pod()
    strategy: Strategy = Strategy()
    paused: bool = False


class DeploymentStatus(Conditions, frozen=True):
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0


class Deployment(Object, frozen=True):
    metadata: ManagedMeta = ManagedMeta()
    spec: DeploymentSpec = DeploymentSpec()
    status: DeploymentStatus = DeploymentStatus()


class UpdatePolicy(Part, frozen=True):
    update_mode: str = "Auto"


class ScalerSpec(Part, frozen=True):
    scale_target_ref: Owner | None = None
    target_ref: Owner | None = None  # a VPA's name for it
    min_replicas: int = 1
    max_replicas: int = 0
    metrics: tuple[dict[str, Any], ...] = ()
    update_policy: UpdatePolicy = UpdatePolicy()


class Scaler(Object, frozen=True):
    """An HPA, a KEDA ScaledObject or a VPA."""

    metadata: ManagedMeta = ManagedMeta()
    spec: ScalerSpec = ScalerSpec()

    def utilization(self, resource: str) -> int | None:
        """An HPA's target for this resource, if it is a percentage of the request."""
        sources = (one.get("resource") or one.get("containerResource") or {} for one in self.spec.metrics)
        return next(
            (one["target"].get("averageUtilization") for one in sources if one.get("name") == resource), None
        )

    @property
    def target(self) -> Key | None:
        """The Deployment that it scales."""
        target = self.spec.scale_target_ref or self.spec.target_ref
        return (
            (self.metadata.namespace, target.name) if target and target.kind in ("Deployment", "") else None
        )


class NodeSpec(Part, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Conditions, frozen=True):
    allocatable: Amounts = {}


class Machine(Object, frozen=True):
    """A Node. The contracts have an entity of that name."""

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class BudgetSpec(Part, frozen=True):
    selector: Selector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None


class BudgetStatus(Part, frozen=True):
    disruptions_allowed: int = 0


class Budget(Object, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()


class QuotaSpec(Part, frozen=True):
    hard: Amounts = {}
    scopes: tuple[str, ...] = ()
    scope_selector: Part | None = None


class QuotaStatus(Part, frozen=True):
    used: Amounts = {}


class Quota(Object, frozen=True):
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


class Limit(Part, frozen=True):
    type: str
    min: Amounts = {}
    max: Amounts = {}
    max_limit_request_ratio: Amounts = {}


class LimitRangeSpec(Part, frozen=True):
    limits: tuple[Limit, ...] | None = None


class LimitRange(Object, frozen=True):
    spec: LimitRangeSpec = LimitRangeSpec()
