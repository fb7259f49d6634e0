"""Checks a concluded experiment against its own evidence, and lets only a sound one promote a ranker."""

from pathlib import Path

from django.db import transaction
from msgspec.structs import replace

from controlplane.contracts.errors import InputError
from controlplane.models import EvaluationRecord
from evaluation.evaluator.registration import Registration
from evaluation.evaluator.reports import Assessment
from evaluation.experiments import store
from evaluation.experiments.measured import assess_ledgers
from evaluation.experiments.trials import assess_trials
from evaluation.ranking.promotion import find_ranker, load_ranker, promoted, put_in_force


def concluded(name: str, digest: str = "") -> tuple[Registration, EvaluationRecord, Assessment]:
    registration = store.registered(name, digest)
    if (record := store.own(Assessment, name).first()) is None:
        raise InputError(f"{name!r} has not been concluded")
    assessment = store.body_of(record, Assessment)
    if assessment.registration != registration.digest:
        raise InputError(f"the registration of {name!r} has been altered since the experiment ran")
    if (record.verdict, record.basis, record.summary) != (
        assessment.verdict,
        assessment.basis,
        assessment.summary,
    ):
        raise InputError(f"the experiment record of {name!r} has been altered since it was written")
    return registration, record, assessment


def verify(name: str, folder: Path = Path(), digest: str = "") -> Assessment:
    """Reaches the verdict again, from the trials' results or from the ledgers in `folder`."""
    registration, record, assessment = concluded(name, digest)
    if registration.basis == "modelled":
        again = assess_trials(registration, record.run.children.all() if record.run else ())
    else:
        again = assess_ledgers(registration, folder)
    if changed := sorted(dict(assessment.files.items() ^ again.files.items())):
        raise InputError(f"{changed[0]} has been altered, added or removed since {name!r} was concluded")
    if again.summary != assessment.summary:
        raise InputError(
            f"the evidence of {name!r} has been altered or deleted; it now gives: {again.summary}"
        )
    return assessment


def promote(ranker: str, experiment: str, by: str, folder: Path = Path()) -> EvaluationRecord:
    artifact = find_ranker(ranker)
    load_ranker(artifact)
    verify(experiment, folder)
    registration, record, assessment = concluded(experiment)
    candidate, baseline = registration.candidate, registration.baseline
    if assessment.verdict != "accepted":
        raise InputError(f"{experiment!r} was {assessment.verdict}; only an accepted experiment promotes")
    if candidate.ranker != artifact.digest:
        raise InputError(f"{experiment!r} did not test ranker {ranker}")
    if replace(candidate, ranker=baseline.ranker).digest != baseline.digest:
        raise InputError(f"the arms of {experiment!r} differ in more than the ranker")
    with transaction.atomic():
        in_force = promoted()
        if in_force == artifact:
            raise InputError(f"ranker {ranker} is already promoted")
        if baseline.ranker != (in_force.digest if in_force else None):
            raise InputError(f"{experiment!r} did not compare {ranker} with what is in force now")
        return put_in_force(artifact, record, by)
