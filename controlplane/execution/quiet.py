"""Why a cycle selected nothing, in words for an operator."""

from controlplane.contracts.cycles import Outcome
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Proposal
from controlplane.policy.board import Board
from controlplane.policy.situation import Situation


def why_quiet(situation: Situation, board: Board) -> tuple[str, str]:
    """A code, by which quiet cycles fold into spans, and a sentence."""
    snapshot, guards = situation.snapshot, situation.guards
    if snapshot.blind:
        return "blind", f"Nothing is changed, because the state cannot be trusted: {snapshot.blind}."
    if guards.halted:
        return "halted", guards.halted
    if guards.blocked:
        first = next(iter(guards.blocked))
        return "blocked", f"The outcome of a write to {first} is not known yet{_more(len(guards.blocked))}."
    if board.set_aside and (standing := board.standing_proposals()):
        verdict = next((one for one in standing if one.outcome is Outcome.REFUSED), standing[0])
        assert isinstance(verdict.opinion, Proposal)
        return verdict.outcome, f"{verdict.opinion.action}{_more(len(standing))}: {verdict.reason}"
    if len(snapshot.services) == 1:
        (service,) = snapshot.services.values()
        if holds := board.holds.get((Role.SIZING, service.name)):
            return "steady" if service.measured(snapshot.at) else "no-data", holds[0].reason
    if stuck := [hold for *_, hold in board.incidents()]:
        return "incident", f"No role can act on an open incident{_more(len(stuck))}: {stuck[0].reason}"
    return "steady", "No role has anything to change."


def _more(count: int) -> str:
    return f" (and {count - 1} more)" if count > 1 else ""
