"""Which stored ranker is in force. Nothing here touches the journal."""

import logging

import msgspec
from django.db import transaction

from controlplane.contracts.errors import InputError
from controlplane.models import Artifact, EvaluationRecord
from controlplane.policy.ranker import LinearRanker
from controlplane.policy.referee import Ranker
from controlplane.records.artifacts import content_of
from controlplane.records.wakeups import announce

RANKER, PROMOTION = "ranker", "promotion"
log = logging.getLogger(__name__)


def promoted() -> Artifact | None:
    return Artifact.objects.filter(kind=RANKER, active=True).first()


def promoted_ranker() -> Ranker | None:
    """For `simulate` and `control`. A ranker that cannot be read leaves the roles' own order in force."""
    artifact = promoted()
    try:
        return load_ranker(artifact) if artifact else None
    except InputError as error:
        log.warning("The promoted ranker is not used: %s", error)
        return None


def load_ranker(artifact: Artifact) -> LinearRanker:
    try:
        return msgspec.json.decode(content_of(artifact), type=LinearRanker)
    except msgspec.DecodeError as error:
        raise InputError(f"{artifact} is not a ranker: {error}") from None


def find_ranker(name: str) -> Artifact:
    if (artifact := Artifact.objects.filter(kind=RANKER, name=name).first()) is None:
        raise InputError(f"there is no ranker called {name!r}; `ranker list` shows them")
    return artifact


def put_in_force(artifact: Artifact, experiment: EvaluationRecord, by: str) -> EvaluationRecord:
    summary = f"{by} promoted ranker {artifact.name}, on the {experiment.basis} experiment {experiment.name}."
    return _switch([*_history(), artifact.pk], artifact.name, experiment.basis, summary)


@transaction.atomic
def roll_back(by: str) -> EvaluationRecord:
    """Back to what was in force before the latest promotion."""
    if (current := promoted()) is None:
        raise InputError("no ranker is promoted, so there is nothing to roll back")
    earlier = _history()[:-1]
    before = Artifact.objects.filter(pk__in=earlier[-1:]).first()
    now = f"ranker {before.name}" if before else "the roles' own order"
    summary = f"{by} rolled ranker {current.name} back to {now}."
    return _switch(earlier, current.name, EvaluationRecord.Basis.MODELLED, summary)


def _history() -> list[int]:
    """The promoted rankers that have not been rolled back, oldest first."""
    latest = EvaluationRecord.objects.filter(kind=PROMOTION).first()
    return list(latest.body["in_force"]) if latest else []


@transaction.atomic
def _switch(history: list[int], name: str, basis: str, summary: str) -> EvaluationRecord:
    rankers = Artifact.objects.filter(kind=RANKER)
    rankers.update(active=False)
    rankers.filter(pk__in=history[-1:]).update(active=True)
    transaction.on_commit(announce)
    return EvaluationRecord.objects.create(
        kind=PROMOTION, name=name, basis=basis, summary=summary, body={"in_force": history}
    )
