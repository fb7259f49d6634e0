"""Imported records are history: they never run, block a resource, promote a model or count as measured."""

import gzip
import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice
from typing import IO, Any, Union

import msgspec
import numpy as np
from django.db import DataError, IntegrityError, connection, transaction

from controlplane.contracts.errors import InputError
from controlplane.contracts.nesting import MAX_DEPTH, depth
from controlplane.models import Artifact, Decision, EvaluationRecord, JournalEntry, Run, SeriesChunk
from controlplane.records.artifacts import TRACE
from controlplane.records.snapshots import rows as shape
from controlplane.records.wakeups import announce

MAX_CHUNK_BYTES, MAX_ROWS_WHILE_BUSY = 8 * 2**20, 100_000
_DEEPEST = 2 * MAX_DEPTH  # a row wraps what users sent
_YEAR_9999 = 253_370_764_800
_MODELS = {row: model for model, row in shape.ROWS.items()}
_DECODER = msgspec.json.Decoder(Union[tuple(_MODELS)])  # noqa: UP007
_PARENTS = {"run_id": Run, "decision_id": Decision, "entry_id": JournalEntry}


def import_snapshot(file: IO[bytes]) -> list[Run]:
    """Returns the runs that were exported, in their order. All of the file is imported, or none."""
    try:
        header = _check(file)
        with transaction.atomic():
            ids = _Importer().save(map(_DECODER.decode, _lines(file)))
    except (OSError, EOFError, zlib.error, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"the snapshot is damaged: {error}") from error
    except (IntegrityError, DataError, OverflowError) as error:
        raise InputError("the snapshot is damaged: it holds a repeated or impossible row") from error
    announce()
    return [Run.objects.get(pk=ids[pk]) for pk in dict.fromkeys(header.runs)]


def _header(packed: gzip.GzipFile) -> shape.Header:
    try:
        header = msgspec.json.decode(packed.readline(2**16), type=shape.Header)
    except gzip.BadGzipFile, msgspec.DecodeError:
        header = None
    if header is None or header.format != shape.FORMAT:
        raise InputError("this is not a Cloud Orchestrator snapshot")
    if header.version > shape.VERSION:
        raise InputError(
            f"the snapshot has format version {header.version}, and this Cloud Orchestrator reads up to "
            f"{shape.VERSION}; upgrade it"
        )
    return header


def _open(file: IO[bytes]) -> gzip.GzipFile:
    file.seek(0)
    return gzip.GzipFile(fileobj=file, mode="rb")


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    packed, size, count = _open(file), 0, 0
    _header(packed)
    while line := packed.readline(shape.MAX_LINE_BYTES + 1):
        size, count = size + len(line), count + 1
        if len(line) > shape.MAX_LINE_BYTES or size > shape.MAX_BYTES or count > shape.MAX_ROWS:
            raise InputError(
                f"the snapshot is too large: the limits, unpacked, are {shape.MAX_BYTES >> 30} GiB, "
                f"{shape.MAX_ROWS:,} rows and {shape.MAX_LINE_BYTES >> 20} MiB a row"
            )
        yield line


def _shallow_row(line: bytes) -> Any:
    if line.count(b"[") + line.count(b"{") > _DEEPEST and depth(msgspec.json.decode(line)) > _DEEPEST:
        raise InputError(f"the snapshot is damaged: a row nests more than {_DEEPEST} levels")
    return _DECODER.decode(line)


def _check(file: IO[bytes]) -> shape.Header:
    header = _header(_open(file))
    seen: dict[Any, set[int]] = {model: set() for model in _PARENTS.values()}
    # SQLite has one writer, and a long import would keep a running job from renewing its lease.
    busy = connection.vendor == "sqlite" and Run.objects.filter(state=Run.State.RUNNING).exists()
    for count, row in enumerate(map(_shallow_row, _lines(file))):
        if busy and count >= MAX_ROWS_WHILE_BUSY:
            raise InputError(
                f"a snapshot of over {MAX_ROWS_WHILE_BUSY:,} rows would stall the runs that are running; "
                "import it when they have ended, or use PostgreSQL"
            )
        model = _MODELS[type(row)]
        if not _sound(model, row) or row.id in seen.get(model, ()) or _is_orphan(model, row, seen):
            raise InputError(f"the snapshot is damaged at {model._meta.verbose_name} {row.id}")
        seen.get(model, set()).add(row.id)
    if not header.runs or not seen[Run].issuperset(header.runs):
        raise InputError("the snapshot is damaged: it lacks the runs that it lists")
    return header


def _is_orphan(model: Any, row: Any, seen: dict[Any, set[int]]) -> bool:
    if model is Artifact:  # an input may have been made by a run that is not in the file
        return False
    links = ((field, getattr(row, field)) for field in _PARENTS if hasattr(row, field))
    return any(pk not in seen[_PARENTS[field]] for field, pk in links if pk is not None or field == "run_id")


def _sound(model: Any, row: Any) -> bool:
    if model is Artifact:
        return bool(hashlib.sha256(row.content).hexdigest() == row.digest)
    if model is not SeriesChunk:
        return True
    unpacker = zlib.decompressobj()
    raw = unpacker.decompress(row.data, MAX_CHUNK_BYTES)
    count, spare = divmod(len(raw), 8 + 4 * len(row.columns))
    if spare or not count or not unpacker.eof or "at" in row.columns:
        return False
    times = np.r_[0, row.start, np.frombuffer(raw, "<f8", count), row.end, _YEAR_9999]
    return bool((np.diff(times) >= 0).all())


class _Importer:
    def __init__(self) -> None:
        self._ids: dict[Any, dict[int, int]] = defaultdict(dict)
        self._runs: list[Run] = []

    def save(self, rows: Iterator[Any]) -> dict[int, int]:
        """Returns each run's new id by its old one."""
        for kind, group in groupby(rows, type):
            model = _MODELS[kind]
            size = 1 if model in (Run, Artifact) else 100 if model is SeriesChunk else 2000
            while batch := list(islice(group, size)):
                saved = model.objects.bulk_create([self._record(model, row) for row in batch])
                if model is Artifact or model in _PARENTS.values():
                    self._ids[model] |= {row.id: one.pk for row, one in zip(batch, saved, strict=True)}
        for run in self._runs:
            for field in shape.artifact_fields(run.kind).keys() & run.options.keys():
                old = run.options[field]
                run.options[field] = self._ids[Artifact].get(old) if isinstance(old, int) else None
            run.save(update_fields=["options"])
        return self._ids[Run]

    def _record(self, model: Any, row: Any) -> Any:
        values: dict[str, Any] = msgspec.structs.asdict(row) | {"id": None}
        for field, parent in (_PARENTS | {"parent_id": Run}).items():
            if field in values:
                values[field] = self._ids[parent].get(values[field])
        record = model(**values)
        if model is Run:
            record.imported = True
            self._runs.append(record)
            if record.state in Run.ACTIVE:
                record.state, record.error = Run.State.INTERRUPTED, "It was exported before it had ended."
        elif model is JournalEntry:
            record.scope, record.steps = f"run/{record.run_id}", msgspec.to_builtins(record.steps)
        elif model is EvaluationRecord:
            record.origin = (record.origin or f"A snapshot, which called it {record.basis}")[:300]
            record.basis = EvaluationRecord.Basis.IMPORTED
        elif model is Artifact and record.kind != TRACE:
            # Policies are found by name, and an import must not take the place of one.
            namesakes, name, copies = Artifact.objects.filter(kind=record.kind), record.name[:280], 0
            while namesakes.filter(name=record.name).exists():
                copies += 1
                record.name = f"{name}-imported-{copies}"
        return record
