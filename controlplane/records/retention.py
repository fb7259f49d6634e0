"""Drops old records. It never drops an unresolved write, or the evidence behind an evaluation."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from controlplane.contracts.journal import UNRESOLVED
from controlplane.models import Decision, EvaluationRecord, Event, JournalEntry, Run, SeriesChunk
from controlplane.records.journal import unresolved_entries

BATCH = 500  # a small transaction each, so that a controller never waits long for the database


def expired(before: datetime) -> dict[str, QuerySet[Any]]:
    """Ended runs go whole. A live run that goes on loses only its old part."""
    evidence = _with_family(EvaluationRecord.objects.exclude(run=None).values_list("run", flat=True))
    unsettled = _with_family(unresolved_entries().exclude(run=None).values_list("run", flat=True))
    ended = Run.objects.filter(parent=None, finished_at__lt=before).exclude(pk__in=evidence | unsettled)
    live = Run.objects.filter(source=Run.Source.LIVE).exclude(pk__in=evidence)
    settled = JournalEntry.objects.exclude(state__in=UNRESOLVED)
    return {
        "decisions": Decision.objects.filter(
            Q(run__in=ended) | Q(run__in=live, until__lt=before) & ~Q(entry__state__in=UNRESOLVED)
        ),
        "events": Event.objects.filter(Q(run__in=ended) | Q(run__in=live, at__lt=before)),
        "series chunks": SeriesChunk.objects.filter(
            Q(run__in=ended) | Q(run__in=live, end__lt=before.timestamp())
        ),
        "journal entries": settled.filter(
            Q(run__in=ended, live=False) | (Q(run__in=live) | Q(run=None)) & Q(updated_at__lt=before)
        ),
        "runs": ended,
    }


def prune(before: datetime) -> Counter[str]:
    dropped: Counter[str] = Counter()
    for name, rows in expired(before).items():
        while ids := list(rows.values_list("pk", flat=True)[:BATCH]):
            rows.model.objects.filter(pk__in=ids).delete()
            dropped[name] += len(ids)
    return dropped


def _with_family(run_ids: QuerySet[Any, Any]) -> set[int]:
    """A run's parent and children are part of its story."""
    family = set(run_ids)
    while True:
        related = Run.objects.filter(Q(parent__in=family) | Q(children__in=family))
        if not (more := set(related.values_list("pk", flat=True)) - family):
            return family
        family |= more
