"""Assessments made elsewhere. They are shown with their origin, and never decide anything here."""

import hashlib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from controlplane.adapters.tables import Source
from controlplane.contracts.errors import InputError
from controlplane.contracts.nesting import MAX_DEPTH, depth
from controlplane.models import EvaluationRecord
from controlplane.records.wakeups import announce

KIND = "imported"
MAX_BYTES = 2**22
VERDICTS = ("accepted", "rejected", "inconclusive", "")
Line = Annotated[str, Meta(max_length=300)]


class Heading(msgspec.Struct, kw_only=True):
    """The fields that we read. All the others are kept as they came."""

    name: Line = ""
    origin: Line = ""
    verdict: Line = ""
    summary: Annotated[str, Meta(max_length=10_000)] = ""


def import_assessment(path: Path, origin: str | None = None) -> EvaluationRecord:
    source = Source(path)
    with source.text() as (stream, _):
        text = stream.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise source.error(f"an assessment may have {MAX_BYTES >> 20} MB at most")
    try:
        body = msgspec.json.decode(text, type=dict[str, Any])
        heading = msgspec.convert({key.lower(): value for key, value in body.items() if value}, Heading)
    except (msgspec.DecodeError, RecursionError) as error:
        raise source.error(f"an assessment is one JSON object: {error}") from None
    if depth(body) > MAX_DEPTH or "\\u0000" in text:
        raise source.error(f"an assessment nests {MAX_DEPTH} levels at most, and has no NUL character")
    if (verdict := heading.verdict.strip().lower()) not in VERDICTS:
        raise source.error(f"the verdict must be accepted, rejected or inconclusive, not {heading.verdict!r}")
    origins = dict.fromkeys(filter(None, (heading.origin.strip(), (origin or "").strip())))
    if not origins:
        raise InputError("say who made this assessment with --origin")
    record, _ = EvaluationRecord.objects.get_or_create(
        kind=KIND,
        digest=hashlib.sha256(text.encode()).hexdigest(),
        origin=", through ".join(origins)[:300],
        defaults={
            "name": heading.name or path.stem,
            "basis": EvaluationRecord.Basis.IMPORTED,
            "verdict": verdict,
            "summary": heading.summary,
            "body": body,
        },
    )
    announce()
    return record
