"""What the cycle needs from a replay, a simulation or a live cluster."""

from enum import StrEnum
from typing import NamedTuple, Protocol

from controlplane.contracts.entities import Record
from controlplane.contracts.proposals import Proposal
from controlplane.contracts.snapshot import Snapshot


class Operation(Record, frozen=True, kw_only=True):
    """A selected proposal, with all that is needed to send it once and to check it after a restart."""

    id: str  # also the idempotency key
    proposal: Proposal
    version: str  # of the target as observed: the write's precondition


class Reply(StrEnum):
    ACCEPTED = "accepted"  # which is not yet verified
    REFUSED = "refused"  # certainly not applied
    UNKNOWN = "unknown"  # it may have landed, or may still


class Receipt(NamedTuple):
    reply: Reply
    detail: str = ""
    retry_after: float = 0.0  # after a refusal, how long the same kind of write to this target must wait


class Proof(StrEnum):
    APPLIED = "applied"
    NEVER = "never"  # it has not landed, and its precondition can no longer hold
    UNDECIDED = "undecided"  # the target is as it was, so the write could still land
    UNREADABLE = "unreadable"  # the read itself failed


class Finding(NamedTuple):
    proof: Proof
    detail: str = ""


class Backend(Protocol):
    def observe(self) -> Snapshot:
        """The present state, with the capacity that our own unfinished writes reserve. Never waits."""

    def apply(self, operation: Operation) -> Receipt:
        """Send the write once, with its precondition. Never retries."""

    def verify(self, operation: Operation) -> Finding:
        """Read the target afresh, and say what that proves about the write."""

    def fence(self, operation: Operation) -> Receipt:
        """Advance only the target's version, so that a lost write can never land."""
