"""The shape of a snapshot's lines, made from the models, so that msgspec checks every field."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from django.db import models
from msgspec import Meta

from controlplane.contracts.fields import fields_in, unwrap
from controlplane.contracts.journal import Step
from controlplane.contracts.options import kinds
from controlplane.models import (
    Artifact,
    Decision,
    EvaluationRecord,
    Event,
    JournalEntry,
    Proposal,
    Run,
    SeriesChunk,
    ServiceStatus,
)

FORMAT, VERSION, SUFFIX = "cloud-orchestrator-snapshot", 1, ".snapshot.gz"
MAX_BYTES, MAX_LINE_BYTES, MAX_ROWS = 4 * 2**30, 256 * 2**20, 5_000_000  # unpacked

# In the order of the file, with the fields that only mean something where the run took place.
TABLES: dict[Any, tuple[str, ...]] = {
    Run: ("holder", "lease_until", "sent_at", "foreground", "cancel_requested", "imported", "scope"),
    Artifact: ("active",),
    EvaluationRecord: (),
    JournalEntry: ("scope", "live"),
    Decision: (),
    Proposal: (),
    Event: (),
    ServiceStatus: (),
    SeriesChunk: (),
}
_Count = Annotated[int, Meta(ge=0, lt=2**53)]
_JSON_SHAPES = {
    "counts": dict[str, dict[str, _Count]],
    "steps": Annotated[list[Step], Meta(min_length=1)],
    "columns": Annotated[list[str], Meta(min_length=1, max_length=100)],
    "notes": list[str],
    "options": dict[str, Any],
    "provenance": dict[str, Any],
}
_PLAIN = {
    "TextField": str,
    "BooleanField": bool,
    "FloatField": float,
    "BinaryField": bytes,
    "DateTimeField": Annotated[datetime, Meta(tz=True)],
    "PositiveIntegerField": Annotated[int, Meta(ge=0, lt=2**31)],
    "PositiveSmallIntegerField": Annotated[int, Meta(ge=0, lt=2**15)],
}


class Header(msgspec.Struct):
    format: str
    version: int
    runs: list[int] = []  # those that were asked for, a comparison's baseline first


def _type(field: models.Field[Any, Any]) -> Any:
    kind: Any
    if field.choices:
        kind = Literal[tuple(value for value, _ in field.flatchoices)]
    elif isinstance(field, models.CharField):
        kind = Annotated[str, Meta(max_length=field.max_length)]
    elif isinstance(field, models.JSONField):
        kind = _JSON_SHAPES.get(field.name, Any)
    else:
        kind = _PLAIN.get(field.get_internal_type(), _Count)
    return kind | None if field.null and kind is not Any else kind


def _row(model: Any, left_out: tuple[str, ...]) -> Any:
    # A field that a later release adds, with a default, may be absent from an earlier release's file.
    fields = [
        (field.attname, _type(field), *([field.get_default()] if field.has_default() or field.null else []))
        for field in model._meta.concrete_fields
        if field.name not in left_out
    ]
    return msgspec.defstruct(
        model.__name__, fields, tag_field="table", tag=model._meta.model_name, kw_only=True
    )


ROWS = {model: _row(model, left_out) for model, left_out in TABLES.items()}


def artifact_fields(kind: str) -> dict[str, str]:
    """The options of a kind of run that hold an artifact's id, each with the artifact's kind."""
    about = {field.name: unwrap(field.type)[1] for field in fields_in(kinds().get(kind, Header))}
    return {name: said["artifact"] for name, said in about.items() if "artifact" in said}
