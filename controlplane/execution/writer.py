"""Carries out one selected proposal: journal intent, validate again, send once, verify."""

from collections.abc import Callable
from uuid import uuid4

from controlplane.contracts.backend import Operation, Reply
from controlplane.contracts.guards import Guards
from controlplane.contracts.journal import Entry, WriteState
from controlplane.contracts.proposals import Proposal
from controlplane.contracts.snapshot import Snapshot
from controlplane.contracts.validator import validate
from controlplane.execution.journal import Journal

# A refused write is never tried again on the very state that it was refused on.
LEAST_BACKOFF = 1.0
_HAD_NO_EFFECT = {WriteState.CANCELLED, WriteState.REFUSED, WriteState.NOT_APPLIED}


def random_id() -> str:
    return uuid4().hex


class Writer:
    def __init__(self, journal: Journal, guards: Guards, new_id: Callable[[], str]) -> None:
        self._journal = journal
        self._guards = guards
        self._new_id = new_id
        self._rollouts: dict[str, Entry] = {}
        self._knows_history = False
        guards.blocked = journal.blocked

    def catch_up(self, now: float) -> None:
        """Learn whether we may write, and what became of the writes that are still open."""
        guards, journal = self._guards, self._journal
        guards.halted = journal.store.hindrance() if guards.may_write else None
        unresolved = journal.reload()
        if guards.halted or not guards.may_write:
            self._knows_history = False  # another writer may be at work meanwhile
            return
        if not self._knows_history:
            guards.restarts.clear()
            for entry in journal.store.recent():
                if entry.state not in _HAD_NO_EFFECT:
                    guards.note_write(entry.operation.proposal.action, entry.steps[0].at)
            self._knows_history = True
        for entry in unresolved:
            guards.halted = journal.store.hindrance()  # each read may take long enough to lose the lease
            if guards.halted:
                return
            journal.settle(entry, now)
            self._await_rollout(entry)

    def begin(self, proposal: Proposal, snapshot: Snapshot) -> Entry:
        target = snapshot.find(proposal.target)
        assert target is not None  # the validator has just found it
        operation = Operation(id=self._new_id(), proposal=proposal, version=target.version)
        return self._journal.begin(operation, snapshot.at)

    def carry_out(self, entry: Entry, observe: Callable[[], Snapshot]) -> None:
        guards, journal, operation = self._guards, self._journal, entry.operation
        proposal, action = operation.proposal, operation.proposal.action
        guards.halted = journal.store.hindrance()
        fresh = observe()
        if refusal := validate(proposal, fresh, guards, operation.id):
            journal.cancel(entry, fresh.at, refusal.reason)
            return

        receipt = journal.send(entry, fresh.at)
        if receipt.reply is not Reply.REFUSED:
            guards.note_write(action, fresh.at)
            journal.verify(entry, fresh.at)
        if entry.state in _HAD_NO_EFFECT:
            wait = max(LEAST_BACKOFF, receipt.retry_after)
            guards.retry_at[action.target, action.verb] = (fresh.at + wait, entry.steps[-1].detail)
        self._await_rollout(entry)

    def _await_rollout(self, entry: Entry) -> None:
        action = entry.operation.proposal.action
        if entry.state is WriteState.VERIFIED and action.disrupts:
            self._rollouts[action.name] = entry

    def follow_rollouts(self, snapshot: Snapshot) -> None:
        """The rollout that a write starts is its second postcondition."""
        for name, entry in list(self._rollouts.items()):
            service = snapshot.services.get(name)
            if service is None:
                del self._rollouts[name]
            elif not service.rolling_out and service.ready >= service.replicas and not self._guards.halted:
                del self._rollouts[name]
                self._journal.note(entry, snapshot.at, "The rollout finished, with every pod ready.")
