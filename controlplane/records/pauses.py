"""The switch that stops all writes to clusters. Controllers go on observing and recording."""

from django.db.models import QuerySet
from django.db.models.functions import Now

from controlplane.models import Pause
from controlplane.records.wakeups import announce


def open_pauses() -> QuerySet[Pause]:
    return Pause.objects.filter(ended_at=None)


def pause_writes(by: str, reason: str = "") -> Pause:
    pause = open_pauses().first() or Pause.objects.create(by=by[:150], reason=reason)
    announce()
    return pause


def resume_writes(by: str) -> bool:
    """Returns whether writes were paused."""
    ended = open_pauses().update(ended_by=by[:150], ended_at=Now())
    announce()
    return bool(ended)
