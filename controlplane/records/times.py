"""The control code counts Unix seconds; the database keeps dates."""

from datetime import UTC, datetime, timedelta

from django.db.models.expressions import Combinable
from django.db.models.functions import Now


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def from_now(seconds: float) -> Combinable:
    """By the database's clock, which is the only one that all machines share."""
    return Now() + timedelta(seconds=seconds)
