"""The life of one write."""

from enum import StrEnum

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
