import gzip
from collections.abc import Iterator, Sequence
from typing import IO, Any

import msgspec
from django.db.models import Q, QuerySet

from controlplane.models import Artifact, Decision, Event, Proposal, Run
from controlplane.records.snapshots.rows import FORMAT, ROWS, VERSION, Header, artifact_fields


def export_snapshot(runs: Sequence[Run], file: IO[bytes]) -> None:
    """These runs, their children, their records and the stored inputs that they name."""
    encoder = msgspec.json.Encoder()
    with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
        packed.write(encoder.encode_lines([Header(FORMAT, VERSION, [run.pk for run in runs])]))
        for rows in _tables(_with_children(runs)):
            row = ROWS[rows.model]
            for values in rows.order_by("id").values(*row.__struct_fields__).iterator(500):
                packed.write(encoder.encode_lines([row(**values)]))


def _with_children(runs: Sequence[Run]) -> list[Run]:
    family = {run.pk: run for run in runs}
    generation = list(family)
    while children := Run.objects.filter(parent__in=generation).exclude(pk__in=generation).in_bulk():
        family |= children
        generation = list(children)
    return list(family.values())


def _tables(family: list[Run]) -> Iterator[QuerySet[Any]]:
    ids = [run.pk for run in family]
    inputs = {run.options.get(field) for run in family for field in artifact_fields(run.kind)} - {None}
    for model in ROWS:
        if model is Run:
            yield Run.objects.filter(pk__in=ids)
        elif model is Artifact:
            yield Artifact.objects.filter(Q(run__in=ids) | Q(pk__in=inputs))
        elif model in (Decision, Event, Proposal):
            # Only up to where the run was when the export began, so that no row lacks its parent.
            newest = "decision__seq__lte" if model is Proposal else "seq__lte"
            yield from (model.objects.filter(run=run, **{newest: run.seq}) for run in family if run.seq)
        else:
            yield model.objects.filter(run__in=ids)
