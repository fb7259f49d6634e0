"""The control cycle. Replay, simulation and a live cluster differ only in the backend behind it.

    observe -> predict -> advise (F, G) -> route (A) -> propose -> validate -> arbitrate
            -> journal intent -> validate again -> send once -> verify -> next observation

One observation allows one mutation. A tick observes again after each, until nothing is eligible, and
asks the roles only about what has changed.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

from controlplane.contracts.backend import Backend
from controlplane.contracts.cycles import Cycle, Outcome
from controlplane.contracts.entities import Kind
from controlplane.contracts.guards import Guards
from controlplane.contracts.journal import JournalClosedError, JournalStore
from controlplane.contracts.ownership import Role
from controlplane.contracts.snapshot import Snapshot
from controlplane.contracts.validator import validate
from controlplane.execution.journal import Journal, MemoryStore
from controlplane.execution.quiet import why_quiet
from controlplane.execution.writer import Writer, random_id
from controlplane.policy.board import Board
from controlplane.policy.referee import Candidate, Ranker, Referee
from controlplane.policy.situation import Situation, Specialist
from controlplane.prediction.predictor import Predictor

MAX_CYCLES_A_TICK = 5000


class Recorder(Protocol):
    def cycle(self, cycle: Cycle) -> None: ...

    def tick(self, situation: Situation, board: Board) -> None: ...


class Controller:
    def __init__(
        self,
        backend: Backend,
        specialists: Sequence[Specialist],
        *,
        may_write: bool = False,
        predictor: Predictor | None = None,
        store: JournalStore | None = None,
        recorders: Sequence[Recorder] = (),
        ranker: Ranker | None = None,
        new_id: Callable[[], str] = random_id,
    ) -> None:
        self.backend = backend
        self.specialists = {one.role: one for one in specialists}  # asked in this order
        self.predictor = predictor or Predictor()
        self.guards = Guards(may_write=may_write)
        self.journal = Journal(store or MemoryStore(), backend)
        self.board = Board(Referee(ranker))
        self.recorders = recorders
        self.proposed: Counter[Role] = Counter()  # advice counts; a repeat of what still stands does not
        self.selected: Counter[Role] = Counter()
        self._writer = Writer(self.journal, self.guards, new_id)
        self._changed: dict[Kind, dict[str, None]] = {}  # since the roles were last asked
        self._last_winner: Candidate | None = None
        self.situation = Situation(
            Snapshot(0.0, 0, "", {}, {}), self.guards, self.predictor.forecasts, self.predictor.risks
        )

    def tick(self, max_cycles: int = MAX_CYCLES_A_TICK) -> int:
        """Handle all that is eligible now, one mutation at a time. Returns how many were selected."""
        snapshot = self._observe()
        try:
            self._writer.catch_up(snapshot.at)
            self._writer.follow_rollouts(snapshot)
        except JournalClosedError as error:
            self.guards.halted = str(error)
        for kind, table in snapshot.tables.items():  # time has passed, so every opinion may be out of date
            if table:
                self._changed[kind] = dict.fromkeys(table) | self._changed.get(kind, {})
        self.predictor.observe(snapshot, self._changed)

        selected = 0
        while selected < max_cycles and self._cycle():
            selected += 1
            self._observe()
        for recorder in self.recorders:
            recorder.tick(self.situation, self.board)
        return selected

    def step(self) -> bool:
        """One more cycle within the present tick. Returns whether it selected a mutation."""
        self._observe()
        return self._cycle()

    def _cycle(self) -> bool:
        snapshot = self.situation.snapshot
        self.board.cycle += 1
        self._consult_roles()
        winner = self._last_winner = self._arbitrate()
        if winner is None:
            code, reason = why_quiet(self.situation, self.board)
            self._publish(Cycle(snapshot.at, snapshot.revision, snapshot.digest, code, reason, []))
            return False
        self.board.award(winner)
        proposal = winner.proposal
        cycle = Cycle(snapshot.at, snapshot.revision, snapshot.digest, "selected", proposal.reason, [])
        try:
            cycle.entry = self._writer.begin(proposal, snapshot)
            self._writer.carry_out(cycle.entry, self._observe)
        except JournalClosedError as error:
            self.guards.halted = str(error)
        finally:  # what was selected stays on record even if the journal would not take it
            self._publish(cycle)
        self._changed.setdefault(proposal.action.writes, {})[proposal.action.name] = None
        return True

    def _observe(self) -> Snapshot:
        snapshot = self.situation.snapshot = self.backend.observe()
        self.guards.observe(snapshot)
        for kind, names in snapshot.changed.items():
            self._changed.setdefault(kind, {}).update(dict.fromkeys(names))
        return snapshot

    def _consult_roles(self) -> None:
        situation, ask = self.situation, self.board.ask
        changed, self._changed = self._changed, {}
        won = self._last_winner
        for role, specialist in self.specialists.items():
            subjects = specialist.subjects(situation.snapshot, changed)
            if won and won.proposal.owner is role:
                subjects = dict.fromkeys((*subjects, won.subject))
            advised = [service for subject in subjects for service in ask(specialist, subject, situation)]
            if advised:
                changed.setdefault(Kind.SERVICE, {}).update(dict.fromkeys(advised))

    def _arbitrate(self) -> Candidate | None:
        """A proposal from an earlier cycle may no longer fit. Its role then gets to make a new one."""
        situation, board = self.situation, self.board
        while (best := board.best()) and best.checked_in != board.cycle:
            if validate(best.proposal, situation.snapshot, self.guards) is None:
                break
            board.ask(self.specialists[best.proposal.owner], best.subject, situation)
        return best

    def _publish(self, cycle: Cycle) -> None:
        cycle.verdicts = self.board.take_news()
        for verdict in cycle.verdicts:
            self.proposed[verdict.opinion.owner] += verdict.first
            self.selected[verdict.opinion.owner] += verdict.outcome is Outcome.SELECTED
        for recorder in self.recorders:
            recorder.cycle(cycle)
