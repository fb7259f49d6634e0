"""What can go wrong in a scenario, and when. The roles never see these, only their symptoms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

from controlplane.simulation.units import Bytes, Cores, Name, Positive, Seconds, Share, Span, Spec


class BaseFault(Spec, frozen=True, kw_only=True, tag_field="kind"):
    at: Seconds
    duration: Span | None = None  # None: until the end

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def end(self) -> float:
        return self.at + (self.duration or math.inf)


class NodeLoss(BaseFault, frozen=True, kw_only=True, tag="node-loss"):
    node: Name
    warning: Seconds = 0.0  # it reports pressure for this long before it fails


class Cascade(BaseFault, frozen=True, kw_only=True, tag="cascade"):
    nodes: Annotated[tuple[Name, ...], Meta(min_length=1)]
    every: Seconds = 120.0
    warning: Seconds = 0.0

    def losses(self) -> Iterator[NodeLoss]:
        for index, node in enumerate(self.nodes):
            at = self.at + index * self.every
            yield NodeLoss(at=at, duration=self.duration, node=node, warning=self.warning)


class MemoryLeak(BaseFault, frozen=True, kw_only=True, tag="memory-leak"):
    service: Name
    per_minute: Bytes


class OutOfMemory(BaseFault, frozen=True, kw_only=True, tag="oom"):
    service: Name
    memory_used: Bytes  # what each pod suddenly needs


class CrashLoop(BaseFault, frozen=True, kw_only=True, tag="crash-loop"):
    service: Name
    share: Share = 0.5  # of its pods
    persistent: bool = False  # new pods crash too, so no restart helps


class NoisyNeighbour(BaseFault, frozen=True, kw_only=True, tag="noisy-neighbour"):
    service: Name
    cpu: Cores  # that each of its pods burns on top of its work


class MetricOutage(BaseFault, frozen=True, kw_only=True, tag="metric-outage"):
    service: Name | None = None  # None: every measurement


class PriceSpike(BaseFault, frozen=True, kw_only=True, tag="price-spike"):
    factor: Positive


class LostReply(BaseFault, frozen=True, kw_only=True, tag="lost-reply"):
    share: Share = 1.0  # of writes
    landed: Share = 0.5  # of those, the share that took effect


Fault = (
    NodeLoss
    | Cascade
    | MemoryLeak
    | OutOfMemory
    | CrashLoop
    | NoisyNeighbour
    | MetricOutage
    | PriceSpike
    | LostReply
)


@dataclass
class Conditions:
    """The joint effect of the faults that are active at one moment."""

    down: set[str] = field(default_factory=set)
    ailing: set[str] = field(default_factory=set)
    leaks: dict[str, float] = field(default_factory=dict)  # bytes a second, by service
    memory: dict[str, float] = field(default_factory=dict)
    crashes: dict[str, CrashLoop] = field(default_factory=dict)
    noise: dict[str, float] = field(default_factory=dict)
    unmeasured: set[str | None] = field(default_factory=set)
    price_factor: float = 1.0
    lost_reply: LostReply | None = None

    @classmethod
    def at(cls, elapsed: float, faults: Sequence[Fault]) -> Conditions:
        conditions = cls()
        for declared in faults:
            for fault in declared.losses() if isinstance(declared, Cascade) else (declared,):
                if fault.at <= elapsed < fault.end:
                    conditions._add(fault)
                elif isinstance(fault, NodeLoss) and fault.at - fault.warning <= elapsed < fault.at:
                    conditions.ailing.add(fault.node)
        return conditions

    def _add(self, fault: Fault) -> None:
        match fault:
            case NodeLoss():
                self.down.add(fault.node)
            case MemoryLeak():
                self.leaks[fault.service] = fault.per_minute / 60
            case OutOfMemory():
                self.memory[fault.service] = fault.memory_used
            case CrashLoop():
                self.crashes[fault.service] = fault
            case NoisyNeighbour():
                self.noise[fault.service] = fault.cpu
            case MetricOutage():
                self.unmeasured.add(fault.service)
            case PriceSpike():
                self.price_factor *= fault.factor
            case LostReply():
                self.lost_reply = fault


def targets(fault: Fault) -> tuple[str, ...]:
    """The nodes or the service that a fault strikes. Empty for one that strikes everything."""
    if isinstance(fault, Cascade):
        return fault.nodes
    name = fault.node if isinstance(fault, NodeLoss) else getattr(fault, "service", None)
    return (name,) if name else ()
