"""What a role says about one subject: a proposal, advice to another role, or why it holds still."""

from enum import IntEnum

from controlplane.contracts.actions import Action
from controlplane.contracts.entities import Record
from controlplane.contracts.ownership import Role

PROPOSAL_LIFETIME = 30.0


class Precedence(IntEnum):
    RECOVERY = 0
    WORK = 1  # admission, service, placement and workflow, and provider growth that they wait for
    CONTRACTION = 2  # of the provider's envelope


class Proposal(Record, frozen=True, kw_only=True):
    id: str
    owner: Role
    action: Action
    tenant: str
    service: str | None = None
    revision: int  # of the snapshot that it was built from
    digest: str
    expires_at: float
    evidence: tuple[str, ...]  # keys of the entities that it rests on, its target first
    parents: tuple[str, ...] = ()  # ids of the advice behind it
    recovery: bool = False
    score: float = 0.5  # urgency from 0 to 1, compared only among eligible proposals
    reason: str

    @property
    def target(self) -> str:
        return self.action.target


class Advice(Record, frozen=True, kw_only=True):
    id: str
    owner: Role
    to: Role
    topic: str  # such as "contention", "out-of-memory" or "move"
    tenant: str
    service: str
    node: str | None = None
    pod: str | None = None
    confirmed: bool = False  # a hypothesis stays one until later evidence bears it out
    revision: int
    evidence: tuple[str, ...]
    parents: tuple[str, ...] = ()
    reason: str


class Hold(Record, frozen=True, kw_only=True):
    """Why a role leaves its subject as it is."""

    reason: str
    service: str | None = None
    incident: str | None = None  # a short stable name, such as "memory-ceiling", while a person is needed


Opinion = Proposal | Advice | Hold
