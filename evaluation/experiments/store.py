"""Evaluation records. Each is written once, with the digest of its body, and checked whenever it is read."""

from typing import Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from controlplane.contracts.errors import InputError
from controlplane.models import EvaluationRecord, Run
from controlplane.records.wakeups import announce
from evaluation.evaluator.outcomes import OUTCOMES
from evaluation.evaluator.registration import Registration, digest_of
from evaluation.evaluator.reports import Assessment, Report

MAX_NAME = 200


def keep(body: Report, name: str, basis: str, summary: str, **fields: Any) -> EvaluationRecord:
    transaction.on_commit(announce)
    return EvaluationRecord.objects.create(
        kind=body.KIND,
        name=name[:300],
        basis=basis,
        summary=summary,
        body=msgspec.to_builtins(body),
        digest=digest_of(body),
        **fields,
    )


def own(kind: type[Report], name: str | None = None) -> QuerySet[EvaluationRecord]:
    """Made here, oldest first. What came in a snapshot or from outside is shown, but decides nothing."""
    records = EvaluationRecord.objects.filter(kind=kind.KIND, origin="").order_by("id")
    records = records.exclude(basis=EvaluationRecord.Basis.IMPORTED).exclude(run__imported=True)
    return records if name is None else records.filter(name=name)


def body_of[Body: Report](record: EvaluationRecord, kind: type[Body]) -> Body:
    if digest_of(record.body) != record.digest:
        raise InputError(f"the {record.kind} record of {record.name!r} has been altered since it was written")
    try:
        return msgspec.convert(record.body, kind)
    except msgspec.ValidationError as error:
        raise InputError(
            f"this version cannot read the {record.kind} record of {record.name!r}: {error}"
        ) from None


@transaction.atomic
def register(registration: Registration, run: Run | None = None) -> EvaluationRecord:
    name = registration.name
    if not name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise InputError(f"an experiment's name is one line of up to {MAX_NAME} characters")
    if own(Registration, name).exists():
        raise InputError(f"{name!r} is already registered and cannot be changed; choose another name")
    summary = (
        f"{registration.candidate.name} against {registration.baseline.name} "
        f"on {registration.workload.name}. Primary outcome: {OUTCOMES[registration.primary].title}. "
        f"Seeds: {len(registration.seeds)}."
    )
    return keep(registration, name, registration.basis, summary, run=run)


def registered(name: str, digest: str = "") -> Registration:
    """`digest`, or its start, is what the caller knows the registration to have been."""
    if (record := own(Registration, name).first()) is None:
        raise InputError(f"no experiment is registered as {name!r}; `experiment list` shows them")
    registration = body_of(record, Registration)
    if registration.name != name or not record.digest.startswith(digest.lower()):
        raise InputError(f"the registration of {name!r} has been altered: its digest is not {digest[:16]}")
    return registration


def require_open(name: str) -> None:
    if concluded := own(Assessment, name).first():
        raise InputError(f"{name!r} has been concluded, as {concluded.verdict}; `experiment show` prints it")


@transaction.atomic
def conclude(assessment: Assessment, run: Run | None = None) -> EvaluationRecord:
    require_open(assessment.name)
    return keep(
        assessment, assessment.name, assessment.basis, assessment.summary, verdict=assessment.verdict, run=run
    )


def catalogue() -> list[dict[str, Any]]:
    """Every experiment, so that the accepted ones cannot be shown without the others."""
    fields = ("name", "basis", "verdict", "origin", "digest")
    verdicts = dict(own(Assessment).values_list("name", "verdict"))
    ours = [
        {**row, "verdict": verdicts.get(row["name"], "open")} for row in own(Registration).values(*fields)
    ]
    return [
        *ours,
        *map(dict, EvaluationRecord.objects.filter(kind="imported").order_by("id").values(*fields)),
    ]
