"""The Referee picks one proposal from those that the validator let through.

Precedence comes first and nothing overrides it. Within one precedence a proposal's urgency counts,
plus a bounded bonus for each time that its subject lost, so that nothing feasible waits for ever.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from controlplane.contracts.actions import SetEnvelope
from controlplane.contracts.ownership import CHARTERS, Role
from controlplane.contracts.proposals import Precedence, Proposal
from controlplane.contracts.snapshot import Snapshot

# Gives an eligible proposal an urgency from 0 to 1, in place of its role's own.
Ranker = Callable[[Proposal, Snapshot], float]

LOSSES_TO_FULL_AGE = 50  # by then the bonus matches the whole range of urgency
RECOVERERS = {Role.RECOVERY, *CHARTERS[Role.RECOVERY].advises}


@dataclass(slots=True)
class Candidate:
    proposal: Proposal
    subject: str
    precedence: Precedence
    urgency: float
    losses: int = 0
    checked_in: int = 0  # the cycle in which the validator last passed it
    on_record: bool = False

    def order(self) -> tuple[int, float, int]:
        age = min(1.0, self.losses / LOSSES_TO_FULL_AGE)
        return self.precedence, -(self.urgency + age), -self.losses


def precedence(proposal: Proposal) -> Precedence:
    action = proposal.action
    if proposal.recovery and proposal.owner in RECOVERERS:
        return Precedence.RECOVERY
    if isinstance(action, SetEnvelope) and action.cpu < action.before:
        return Precedence.CONTRACTION
    return Precedence.WORK


class Referee:
    def __init__(self, ranker: Ranker | None = None) -> None:
        self.ranker = ranker

    def enter(self, proposal: Proposal, subject: str, snapshot: Snapshot, losses: int = 0) -> Candidate:
        urgency = self.ranker(proposal, snapshot) if self.ranker else proposal.score
        urgency = 0.0 if math.isnan(urgency) else min(1.0, max(0.0, urgency))
        return Candidate(proposal, subject, precedence(proposal), urgency, losses)

    def choose(self, candidates: Iterable[Candidate]) -> Candidate | None:
        return min(candidates, key=Candidate.order, default=None)


def why_won(winner: Candidate, rivals: int) -> str:
    if not rivals:
        return "It was the only eligible proposal."
    field = f"{rivals + 1} eligible proposals"
    if winner.precedence is Precedence.RECOVERY:
        return f"Recovery goes first among {field}."
    waited = f", counting the turns that it waited ({winner.losses})" if winner.losses else ""
    return f"It was the most urgent of {field}{waited}."


def why_lost(loser: Candidate, winner: Candidate) -> str:
    if loser.precedence is winner.precedence:
        cause = "it had waited longer" if winner.urgency < loser.urgency else "it was at least as urgent"
    elif winner.precedence is Precedence.RECOVERY:
        cause = "recovery precedes all other work"
    else:
        cause = "giving capacity back comes last"
    return f"“{winner.proposal.action}” went first, because {cause}. This stands for the next observation."
