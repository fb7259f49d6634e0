"""Reads whose cost does not grow with a run: each follows an index and stops at a page or a cap."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Case, Q, QuerySet, When

from controlplane.contracts.journal import UNRESOLVED, WriteState
from controlplane.models import EvaluationRecord, JournalEntry, Run

PAGE = 50
MOST_COUNTED = 10_000
SENT: list[WriteState] = [state for state in WriteState if state is not WriteState.CANCELLED]
TROUBLED: list[WriteState] = [state for state in WriteState if state is not WriteState.VERIFIED]


class Tally(int):
    """A count that stopped at its cap says so."""

    def __str__(self) -> str:
        return f"{MOST_COUNTED:,}+" if self > MOST_COUNTED else f"{int(self):,}"


class Page(NamedTuple):
    rows: list[Any]
    before: int | None  # where the next, older page starts


def tally(rows: QuerySet[Any]) -> Tally:
    return Tally(rows.order_by().values("pk")[: MOST_COUNTED + 1].count())


def newest(tables: Iterable[QuerySet[Any]], key: str, before: int | None, size: int = PAGE) -> Page:
    """One page of these tables' rows together, by a key that they share."""
    bound = {f"{key}__lt": before} if before else {}
    rows = [row for table in tables for row in table.filter(**bound).order_by(f"-{key}")[: size + 1]]
    rows.sort(key=lambda row: getattr(row, key), reverse=True)
    return Page(rows[:size], getattr(rows[size - 1], key) if len(rows) > size else None)


def seq_range(run: Run, since: datetime | None, until: datetime | None) -> Q:
    """The decisions of a period, as a range of `seq`, which every index of the table ends with."""
    seqs, wanted = run.decisions.values_list("seq", flat=True), Q()
    if since:  # from the span that may still have been running then
        wanted &= Q(seq__gte=seqs.filter(at__lt=since).order_by("at", "seq").last() or 0, until__gte=since)
    if until:
        wanted &= Q(seq__lte=seqs.filter(at__lte=until).order_by("at", "seq").last() or 0)
    return wanted


def unresolved(entries: QuerySet[JournalEntry], wanted: bool) -> QuerySet[JournalEntry]:
    if not wanted:
        return entries.exclude(state__in=UNRESOLVED)
    # By their ids, or SQLite would walk a whole run's journal in search of these few.
    return entries.filter(pk__in=JournalEntry.objects.filter(state__in=UNRESOLVED).values("pk"))


def service_names(run: Run) -> list[str]:
    return list(run.services.order_by("service").values_list("service", flat=True))


def top_runs() -> QuerySet[Run]:
    return Run.objects.filter(parent=None).defer("result", "prediction", "options")


def runs_in_order(ids: Collection[int]) -> list[Run]:
    found = Run.objects.in_bulk(ids)
    return [found[pk] for pk in dict.fromkeys(ids) if pk in found]


def usual_run(kinds: Collection[str] = ()) -> Run | None:
    """What a view shows when its address names no run: a live loop, else the user's newest, else a demo."""
    runs = Run.objects.filter(parent=None).exclude(state=Run.State.FAILED)
    if kinds:
        runs = runs.filter(kind__in=kinds).exclude(state__in=[Run.State.CANCELLED, Run.State.INTERRUPTED])
        demo = Q(kind=next(iter(kinds)))
    else:
        runs, demo = runs.filter(Q(seq__gt=0) | Q(source=Run.Source.LIVE)), Q(kind="simulate")
    rank = Case(
        When(source=Run.Source.LIVE, state__in=Run.ACTIVE, then=0),
        When(~Q(created_by="demo"), then=1),
        When(demo, then=2),
        default=3,
    )
    return Run.objects.filter(pk__in=runs.order_by(rank, "-id").values("pk")[:1]).first()


def four_questions(run: Run) -> dict[str, Any]:
    """What was proposed, attempted, verified and measured. None of them implies the next."""
    return {
        "proposed": sum(counts.get("proposed", 0) for counts in run.counts.values()),
        "attempted": tally(run.journal.filter(state__in=SENT)),
        "verified": tally(run.journal.filter(state=WriteState.VERIFIED)),
        "troubled": tally(run.journal.filter(state__in=TROUBLED)),
        "measured": tally(run.evaluations.filter(basis=EvaluationRecord.Basis.MEASURED)),
    }
