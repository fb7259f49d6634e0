"""What every role says now. An opinion stands until its role is asked about that subject again.

The board also decides what is news. A refusal or advice that repeats at each tick is recorded once.
"""

from collections.abc import Hashable, Iterator, Sequence

from msgspec.structs import replace

from controlplane.contracts.cycles import Outcome, Verdict
from controlplane.contracts.ownership import CHARTERS, Role
from controlplane.contracts.proposals import Advice, Hold, Opinion, Proposal
from controlplane.contracts.validator import ADVICE_ONLY, validate
from controlplane.policy.referee import Candidate, Referee, why_lost, why_won
from controlplane.policy.situation import Situation, Specialist

Seat = tuple[Role, str]  # a role and one of its subjects


class Board:
    def __init__(self, referee: Referee) -> None:
        self.referee = referee
        self.holds: dict[Seat, list[Hold]] = {}
        self.eligible: dict[Seat, list[Candidate]] = {}
        self.set_aside: dict[Seat, dict[Hashable, Verdict]] = {}  # refused proposals, and advice
        self.cycle = 0
        self._news: list[Verdict] = []

    def ask(self, specialist: Specialist, subject: str, situation: Situation) -> Sequence[str]:
        """Replace what a role said of a subject. Returns the services whose advice has changed."""
        seat = (specialist.role, subject)
        opinions = specialist.consider(situation, subject)
        self.holds.pop(seat, None)
        earlier = self.set_aside.pop(seat, None)
        waiting = self.eligible.pop(seat, None)
        for opinion in opinions:
            self._hear(opinion, seat, situation, earlier, waiting[0].losses if waiting else 0)
        if earlier is None and seat not in self.set_aside:
            return ()
        return self._deliver(earlier or {}, self.set_aside.get(seat, {}), situation)

    def best(self) -> Candidate | None:
        if not self.eligible:
            return None
        return self.referee.choose(candidate for seat in self.eligible.values() for candidate in seat)

    def award(self, winner: Candidate) -> None:
        """Record the winner, and each loser the first time that it loses."""
        losers = [other for seat in self.eligible.values() for other in seat if other is not winner]
        reason = why_won(winner, len(losers))
        self._news.append(
            Verdict(winner.proposal, Outcome.SELECTED, "selected", reason, not winner.on_record)
        )
        for loser in losers:
            loser.losses += 1
            if not loser.on_record:
                loser.on_record = True
                self._news.append(Verdict(loser.proposal, Outcome.LOST, "lost", why_lost(loser, winner)))
        del self.eligible[winner.proposal.owner, winner.subject]

    def take_news(self) -> list[Verdict]:
        news, self._news = self._news, []
        return news

    def standing_proposals(self) -> list[Verdict]:
        """Proposals that were refused or are only advice, and that their roles still make."""
        verdicts = (verdict for seat in self.set_aside.values() for verdict in seat.values())
        return [verdict for verdict in verdicts if isinstance(verdict.opinion, Proposal)]

    def incidents(self) -> Iterator[tuple[Role, str, str, Hold]]:
        """Each with its role, its service or other subject, and its name. Pods of one service repeat it."""
        for (role, subject), holds in self.holds.items():
            for hold in holds:
                if hold.incident:
                    yield role, hold.service or subject, hold.incident, hold

    def _hear(
        self,
        opinion: Opinion,
        seat: Seat,
        situation: Situation,
        earlier: dict[Hashable, Verdict] | None,
        losses: int,
    ) -> None:
        if isinstance(opinion, Hold):
            self.holds.setdefault(seat, []).append(opinion)
            return
        verdict = _judge(opinion, seat[0], situation)
        if verdict is None:
            assert isinstance(opinion, Proposal)
            candidate = self.referee.enter(opinion, seat[1], situation.snapshot, losses)
            candidate.checked_in = self.cycle
            self.eligible.setdefault(seat, []).append(candidate)
            return
        gist = _gist(verdict)
        if earlier and gist in earlier:  # keep the id that is on record, for proposals to cite
            verdict = verdict._replace(opinion=replace(opinion, id=earlier[gist].opinion.id))
        else:
            self._news.append(verdict)
        self.set_aside.setdefault(seat, {})[gist] = verdict

    def _deliver(
        self, before: dict[Hashable, Verdict], after: dict[Hashable, Verdict], situation: Situation
    ) -> list[str]:
        inboxes, changed = situation.advice, []
        for gist, verdict in before.items():
            if isinstance(advice := verdict.opinion, Advice) and verdict.outcome is Outcome.ADVISED:
                address = (advice.to, advice.service)
                inboxes[address].remove(advice)
                if not inboxes[address]:
                    del inboxes[address]
                if gist not in after:
                    changed.append(advice.service)
        for gist, verdict in after.items():
            if isinstance(advice := verdict.opinion, Advice) and verdict.outcome is Outcome.ADVISED:
                inboxes.setdefault((advice.to, advice.service), []).append(advice)
                if gist not in before:
                    changed.append(advice.service)
        return changed


def _judge(opinion: Proposal | Advice, speaker: Role, situation: Situation) -> Verdict | None:
    """None for a proposal that may go before the Referee."""
    if opinion.owner is not speaker:
        return Verdict(opinion, Outcome.REFUSED, "ownership", f"Role {speaker} spoke as {opinion.owner}.")
    if isinstance(opinion, Advice):
        if opinion.to not in CHARTERS[speaker].advises:
            return Verdict(opinion, Outcome.REFUSED, "ownership", f"{speaker} does not advise {opinion.to}.")
        return Verdict(opinion, Outcome.ADVISED, opinion.topic, f"Passed to role {opinion.to}.")
    refusal = validate(opinion, situation.snapshot, situation.guards)
    if refusal is None:
        return None
    return Verdict(opinion, Outcome.ADVISED if refusal.code in ADVICE_ONLY else Outcome.REFUSED, *refusal)


def _gist(verdict: Verdict) -> Hashable:
    said = verdict.opinion
    if isinstance(said, Proposal):
        return said.action, verdict.code
    return said.to, said.topic, said.service, said.node, said.pod, said.confirmed
