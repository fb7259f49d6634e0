"""Writes a controller's cycles to the database, in batches. A batch that fails is kept and tried again."""

import copy
import time
from collections.abc import Callable

import msgspec
from django.db import transaction
from django.db.models import F

from controlplane.contracts.cycles import Cycle, Outcome, Verdict
from controlplane.contracts.journal import Entry
from controlplane.contracts.proposals import Advice, Hold
from controlplane.execution.journal import MemoryStore
from controlplane.models import Decision, Event, JournalEntry, Proposal, Run
from controlplane.policy.board import Board
from controlplane.policy.situation import Situation
from controlplane.records.journal import STEP_FIELDS, entry_row, read_entry
from controlplane.records.runs import StoppedError, held
from controlplane.records.sampler import SeriesSampler
from controlplane.records.status import open_incidents, save_statuses
from controlplane.records.times import moment
from controlplane.records.wakeups import announce

FLUSH_EVERY = 0.5
PAUSE_AFTER_FLUSH = 10  # times the flush's own duration, so that recording takes about a tenth of the time
MOST_UNSAVED = 2000  # verdicts. Without a cap, a busy run's batches and pauses would make each other grow
OPENED, CLOSED = "incident-opened", "incident-closed"
BEGINS, IS_OVER = " begins. ", " is over."  # after an incident's title, by which its two events are paired


class BatchedStore(MemoryStore):
    """The journal of a replay or simulation. Its recorder saves the entries along with the decisions."""

    def __init__(self) -> None:
        super().__init__()
        self.unsaved: dict[str, Entry] = {}

    def save(self, entry: Entry) -> None:
        super().save(entry)
        self.unsaved[entry.operation.id] = entry


class Span(msgspec.Struct):
    """A decision that is not saved yet, or a quiet one that may still grow."""

    seq: int
    first: Cycle
    last: Cycle
    cycles: int = 1


class RunRecorder:
    """Give it to a Controller as a recorder, with `store` as the journal of a run that is not live."""

    def __init__(
        self,
        run: Run,
        policy: str = "coordinated",
        sample_series: bool = True,
        clock: Callable[[], float] = time.monotonic,
        flush_at_ticks: bool = True,
    ) -> None:
        """Without `flush_at_ticks`, the caller picks the moments at which a stopped run can be taken up."""
        self.run = run
        self.store = BatchedStore()
        self._series = SeriesSampler(run, policy) if sample_series else None
        self._clock = clock
        self._flush_at_ticks = flush_at_ticks
        self._seq = run.seq
        self._counts: dict[str, dict[str, int]] = copy.deepcopy(run.counts)
        self._spans: list[Span] = []
        self._events: list[Event] = []
        self._verdicts: list[tuple[int, float, Verdict]] = []
        self._incidents: dict[str, str] = {}  # the open ones: title -> service
        self._view: tuple[Situation, Board] | None = None
        self._flush_at = 0.0
        if run.attempts > 1:
            self._restore_decisions()
            self._restore_incidents()

    def cycle(self, cycle: Cycle) -> None:
        span = self._spans[-1] if self._spans else None
        if span and not cycle.verdicts and cycle.code == span.first.code != "selected":
            span.last = cycle
            span.cycles += 1
            return
        self._seq += 1
        self._spans.append(Span(self._seq, cycle, cycle))
        for verdict in cycle.verdicts:
            self._verdicts.append((self._seq, cycle.at, verdict))
            counts = self._counts.setdefault(verdict.opinion.owner, dict.fromkeys(("proposed", *Outcome), 0))
            counts["proposed"] += verdict.first
            counts[verdict.outcome] += 1

    def event(self, at: float, kind: str, text: str, service: str = "") -> None:
        self._seq += 1
        self._events.append(
            Event(run=self.run, seq=self._seq, at=moment(at), kind=kind, service=service, text=text)
        )

    def tick(self, situation: Situation, board: Board) -> None:
        self._view = (situation, board)
        self._note_incidents(situation.snapshot.at, open_incidents(board))
        if self._series:
            self._series.sample(situation, board)
        if self._flush_at_ticks:
            self.flush_if_due()

    def flush_if_due(self) -> None:
        if self._clock() >= self._flush_at or len(self._verdicts) >= MOST_UNSAVED:
            self.flush()

    def flush(self) -> None:
        """Call it once more when the run ends."""
        began = self._clock()
        with transaction.atomic():
            data_at = moment(self._view[0].snapshot.at) if self._view else None
            if not held(self.run).update(
                seq=self._seq, counts=self._counts, data_at=data_at, version=F("version") + 1
            ):
                raise StoppedError
            self._save_decisions()
            Event.objects.bulk_create(map(copy.copy, self._events))
            if self._view:
                save_statuses(self.run, *self._view)
            if self._series:
                self._series.save()
        del self._spans[:-1]
        self._verdicts.clear()
        self._events.clear()
        self.store.unsaved.clear()
        announce()
        ended = self._clock()
        self._flush_at = ended + max(FLUSH_EVERY, PAUSE_AFTER_FLUSH * (ended - began))

    def _restore_decisions(self) -> None:
        """A worker that dies loses its last batch. The journal still has each proposal that it acted on."""
        rows = self.run.journal.filter(
            live=True, decisions=None, created_at__gte=self.run.data_at or moment(0)
        )
        for entry in map(read_entry, rows.order_by("id")):
            won = entry.operation.proposal
            verdict = Verdict(won, Outcome.SELECTED, "selected", "Restored from the journal after a restart.")
            self.cycle(
                Cycle(entry.steps[0].at, won.revision, won.digest, "selected", won.reason, [verdict], entry)
            )

    def _restore_incidents(self) -> None:
        """Those that an earlier attempt left open are not news, and their end still is."""
        events = self.run.events.filter(kind__in=(OPENED, CLOSED)).order_by("seq")
        for kind, text, service in events.values_list("kind", "text", "service").iterator():
            if kind == OPENED:
                self._incidents[text.partition(BEGINS)[0]] = service
            else:
                self._incidents.pop(text.removesuffix(IS_OVER), None)

    def _note_incidents(self, at: float, incidents: dict[tuple[str, str], Hold]) -> None:
        holds = {f"The {name} incident of {subject}": hold for (subject, name), hold in incidents.items()}
        for title, hold in holds.items():
            if title not in self._incidents:
                self._incidents[title] = hold.service or ""
                self.event(at, OPENED, f"{title}{BEGINS}{hold.reason}", self._incidents[title])
        for title in [title for title in self._incidents if title not in holds]:
            self.event(at, CLOSED, f"{title}{IS_OVER}", self._incidents.pop(title))

    def _save_decisions(self) -> None:
        run = self.run
        JournalEntry.objects.bulk_create(
            [entry_row(entry, scope=f"run/{run.pk}", run=run) for entry in self.store.unsaved.values()],
            update_conflicts=True,
            unique_fields=["operation_id", "scope"],
            update_fields=STEP_FIELDS,
        )
        written = [span.first.entry.operation.id for span in self._spans if span.first.entry]
        rows = JournalEntry.objects.filter(operation_id__in=written).values_list("operation_id", "run", "pk")
        entries = {operation: pk for operation, run_id, pk in rows if run_id == run.pk}
        decisions = Decision.objects.bulk_create(
            [_decision(run, span, entries) for span in self._spans],
            update_conflicts=True,
            unique_fields=["run", "seq"],
            update_fields=["until", "cycles", "reason"],
        )
        by_seq = {decision.seq: decision.pk for decision in decisions}
        Proposal.objects.bulk_create(_proposal(run, by_seq[seq], at, one) for seq, at, one in self._verdicts)


def _decision(run: Run, span: Span, entries: dict[str, int]) -> Decision:
    cycle = span.first
    decision = Decision(
        run_id=run.pk,
        seq=span.seq,
        at=moment(cycle.at),
        until=moment(span.last.at),
        cycles=span.cycles,
        revision=cycle.revision,
        digest=cycle.digest,
        code=cycle.code,
        reason=span.last.reason,
        entry_id=entries.get(cycle.entry.operation.id) if cycle.entry else None,
    )
    for verdict in cycle.verdicts:
        if verdict.outcome is Outcome.SELECTED and not isinstance(won := verdict.opinion, Advice):
            decision.role, decision.service, decision.action = won.owner, won.service or "", str(won.action)
    return decision


def _proposal(run: Run, decision_id: int, at: float, verdict: Verdict) -> Proposal:
    said = verdict.opinion
    return Proposal(
        run_id=run.pk,
        decision_id=decision_id,
        ref=said.id,
        at=moment(at),
        role=said.owner,
        is_advice=isinstance(said, Advice),
        service=said.service or "",
        summary=f"To {said.to} on {said.service}: {said.topic}"
        if isinstance(said, Advice)
        else str(said.action),
        reason=said.reason,
        outcome=verdict.outcome,
        code=verdict.code,
        verdict=verdict.reason,
        body=msgspec.to_builtins(said),
    )
