"""The journal's state machine, the same for a replay and for a live cluster.

Intent is saved before the call. From then on the entry blocks its resource until a fresh read proves
what happened, or a named person resolves it. Time alone resolves nothing.
"""

from controlplane.contracts.backend import Backend, Operation, Proof, Receipt, Reply
from controlplane.contracts.journal import NEXT_STATES, UNRESOLVED, Entry, JournalStore, Step, WriteState

# A lost write gets this long to land by itself before it is fenced out.
QUIET_BEFORE_FENCE = 15.0
FENCING = "The target stayed quiet. Sending a patch that only advances its version."

_AFTER_REPLY = {
    Reply.ACCEPTED: WriteState.SUBMITTED,
    Reply.REFUSED: WriteState.REFUSED,
    Reply.UNKNOWN: WriteState.UNKNOWN,
}
_AFTER_PROOF = {Proof.APPLIED: WriteState.VERIFIED, Proof.NEVER: WriteState.NOT_APPLIED}


class MemoryStore:
    """For a run that touches nothing real, and so has nothing to recover after a crash."""

    def __init__(self) -> None:
        self._open: dict[str, Entry] = {}

    def hindrance(self) -> str | None:
        return None

    def unresolved(self) -> list[Entry]:
        return list(self._open.values())

    def recent(self) -> list[Entry]:
        return []

    def save(self, entry: Entry) -> None:
        if entry.state in UNRESOLVED:
            self._open[entry.operation.id] = entry
        else:
            self._open.pop(entry.operation.id, None)


class Journal:
    def __init__(self, store: JournalStore, backend: Backend) -> None:
        self.store = store
        self._backend = backend
        self.blocked: dict[str, str] = {}  # resource -> its unresolved operation

    def begin(self, operation: Operation, at: float) -> Entry:
        entry = Entry(operation, [Step(at, WriteState.PENDING, "Intent recorded.")])
        self._save(entry)
        return entry

    def cancel(self, entry: Entry, at: float, reason: str) -> None:
        self._advance(entry, Step(at, WriteState.CANCELLED, reason))

    def send(self, entry: Entry, at: float) -> Receipt:
        """The only call of `apply`. A pending entry leaves that state here, so it cannot be sent twice."""
        if entry.state is not WriteState.PENDING:
            raise ValueError(f"write {entry.operation.id} is {entry.state}, and must not be sent")
        receipt = self._backend.apply(entry.operation)
        self._advance(entry, Step(at, _AFTER_REPLY[receipt.reply], receipt.detail))
        return receipt

    def verify(self, entry: Entry, at: float) -> Proof:
        finding = self._backend.verify(entry.operation)
        if finding.proof in _AFTER_PROOF:
            self._advance(entry, Step(at, _AFTER_PROOF[finding.proof], finding.detail))
        return finding.proof

    def note(self, entry: Entry, at: float, detail: str) -> None:
        entry.steps.append(Step(at, entry.state, detail))
        self._save(entry)

    def reload(self) -> list[Entry]:
        """The store is the truth: a person may have resolved an entry, or a writer before us left one."""
        entries = self.store.unresolved()
        self.blocked.clear()
        self.blocked.update((entry.resource, entry.operation.id) for entry in entries)
        return entries

    def settle(self, entry: Entry, at: float) -> None:
        """Try to learn the outcome of an earlier write."""
        if entry.state is WriteState.PENDING:
            self._advance(entry, Step(at, WriteState.UNKNOWN, "Its writer stopped before recording a reply."))
        if self.verify(entry, at) is not Proof.UNDECIDED or entry.state is not WriteState.UNKNOWN:
            return
        if _fence_is_due(entry, at):
            entry.fenced = True
            self.note(entry, at, FENCING)
            receipt = self._backend.fence(entry.operation)
            self.note(entry, at, f"Fencing patch: {receipt.reply}. {receipt.detail}".strip())
            self.verify(entry, at)

    def _advance(self, entry: Entry, step: Step) -> None:
        if step.state not in NEXT_STATES.get(entry.state, ()):
            raise ValueError(f"a {entry.state} write cannot become {step.state}")
        entry.steps.append(step)
        self._save(entry)

    def _save(self, entry: Entry) -> None:
        self.store.save(entry)
        resource, operation = entry.resource, entry.operation.id
        if entry.state in UNRESOLVED:
            self.blocked[resource] = operation
        elif self.blocked.get(resource) == operation:
            del self.blocked[resource]


def _fence_is_due(entry: Entry, now: float) -> bool:
    """A fence can be lost too. It has the write's own precondition, so of several only one can land."""
    sent = [step.at for step in entry.steps if step.detail == FENCING]
    quiet_since = sent[-1] if sent else entry.steps[0].at
    return now - quiet_since >= QUIET_BEFORE_FENCE * (1 << min(len(sent), 8))
