"""The life of one write."""

from enum import StrEnum
from typing import Protocol

from msgspec import Struct

from controlplane.contracts.backend import Operation


class WriteState(StrEnum):
    PENDING = "pending"  # the intent is durable; the call may or may not have left
    SUBMITTED = "submitted"  # accepted, and not yet read back
    UNKNOWN = "unknown"
    VERIFIED = "verified"
    CANCELLED = "cancelled"  # never sent
    REFUSED = "refused"
    NOT_APPLIED = "not-applied"  # a fresh read proved that it can never land
    RESOLVED = "resolved"  # by a named person


_SETTLED = {WriteState.VERIFIED, WriteState.NOT_APPLIED, WriteState.RESOLVED}
NEXT_STATES = {
    WriteState.PENDING: {
        WriteState.SUBMITTED,
        WriteState.UNKNOWN,
        WriteState.CANCELLED,
        WriteState.REFUSED,
        WriteState.RESOLVED,
    },
    WriteState.SUBMITTED: _SETTLED,
    WriteState.UNKNOWN: _SETTLED,
}
UNRESOLVED = tuple(NEXT_STATES)  # these block their resource


class Step(Struct, frozen=True):
    at: float
    state: WriteState
    detail: str = ""


class Entry(Struct):
    operation: Operation
    steps: list[Step]  # only ever appended to
    fenced: bool = False

    @property
    def state(self) -> WriteState:
        return self.steps[-1].state

    @property
    def resource(self) -> str:
        return self.operation.proposal.target


class JournalClosedError(Exception):
    """The store will not take this step: the lease is lost, or someone else has moved the entry."""


class JournalStore(Protocol):
    def hindrance(self) -> str | None:
        """Why no write may start now: writes are paused, or another writer holds the scope."""

    def unresolved(self) -> list[Entry]: ...

    def recent(self) -> list[Entry]:
        """The last hour's writes, oldest first, so that cooldowns and bounds outlive a restart."""

    def save(self, entry: Entry) -> None:
        """Keep the entry's newest step. For a live cluster it is durable when this returns."""
