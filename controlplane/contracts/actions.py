"""Every mutation there is. Each names the one resource that it writes."""

from typing import ClassVar

from msgspec import Struct

from controlplane.contracts.entities import Kind
from controlplane.contracts.texts import counted

MIB = 2**20


class BaseAction(Struct, frozen=True, tag_field="action"):
    writes: ClassVar[Kind]
    disrupts: ClassVar[bool] = False  # it replaces or stops pods that are serving
    name: str  # of the entity that it writes

    @property
    def target(self) -> str:
        return self.writes.key(self.name)

    @property
    def verb(self) -> str:
        return str(self.__struct_config__.tag)


class Restart(BaseAction, frozen=True, tag="restart"):
    writes = Kind.SERVICE
    disrupts = True

    def __str__(self) -> str:
        return f"Restart {self.name}"


class SetEnvelope(BaseAction, frozen=True, tag="set-envelope"):
    writes = Kind.ENVELOPE
    before: float
    cpu: float

    def __str__(self) -> str:
        return f"Set envelope {self.name} from {self.before:g} to {self.cpu:g} cores"


class Admit(BaseAction, frozen=True, tag="admit"):
    writes = Kind.REQUEST

    def __str__(self) -> str:
        return f"Admit {self.name}"


class Queue(BaseAction, frozen=True, tag="queue"):
    writes = Kind.REQUEST

    def __str__(self) -> str:
        return f"Queue {self.name}"


class Reject(BaseAction, frozen=True, tag="reject"):
    writes = Kind.REQUEST

    def __str__(self) -> str:
        return f"Reject {self.name}"


class Scale(BaseAction, frozen=True, tag="scale"):
    writes = Kind.SERVICE
    before: int
    replicas: int

    def __str__(self) -> str:
        return f"Scale {self.name} from {self.before} to {self.replicas} pods"


class Resize(BaseAction, frozen=True, tag="resize"):
    writes = Kind.SERVICE
    disrupts = True
    cpu_before: float
    memory_before: float
    cpu: float
    memory: float

    def __str__(self) -> str:
        return (
            f"Resize {self.name} "
            f"from {counted(self.cpu_before, 'core')} and {self.memory_before / MIB:.0f} MiB "
            f"to {counted(self.cpu, 'core')} and {self.memory / MIB:.0f} MiB"
        )


class Place(BaseAction, frozen=True, tag="place"):
    writes = Kind.POD
    node: str

    def __str__(self) -> str:
        return f"Place {self.name} on {self.node}"


class Move(BaseAction, frozen=True, tag="move"):
    writes = Kind.SERVICE
    disrupts = True
    pod: str
    source: str
    node: str

    def __str__(self) -> str:
        return f"Move {self.pod} from {self.source} to {self.node}"


class MarkRunnable(BaseAction, frozen=True, tag="mark-runnable"):
    writes = Kind.DAG
    task: str

    def __str__(self) -> str:
        return f"Mark task {self.task} of {self.name} runnable"


Action = Restart | SetEnvelope | Admit | Queue | Reject | Scale | Resize | Place | Move | MarkRunnable
