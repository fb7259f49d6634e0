"""Time series in columnar chunks, so that a replayed week is megabytes and not millions of rows.

A chunk is zlib over little-endian arrays: the times as float64, then each column as float32. NaN is a gap.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from django.db.models import QuerySet
from numpy.typing import ArrayLike

from controlplane.contracts.trace import Series
from controlplane.models import Run, SeriesChunk

ROWS_A_CHUNK = 5760


def chunk(
    run: Run, policy: str, service: str, times: ArrayLike, columns: Mapping[str, ArrayLike]
) -> SeriesChunk:
    stamps = np.asarray(times, "<f8")
    values = np.asarray(list(columns.values()), "<f4")
    return SeriesChunk(
        run=run,
        policy=policy,
        service=service,
        start=stamps[0],
        end=stamps[-1],
        columns=list(columns),
        data=zlib.compress(stamps.tobytes() + values.tobytes(), 1),
    )


def save_chunks(chunks: Iterable[SeriesChunk]) -> None:
    """A chunk that has grown since it was last saved replaces itself."""
    SeriesChunk.objects.bulk_create(
        chunks,
        batch_size=100,
        update_conflicts=True,
        unique_fields=["run", "service", "policy", "start"],
        update_fields=["end", "data"],
    )


def save_series(run: Run, policy: str, service: str, times: Series, columns: Mapping[str, Series]) -> None:
    parts = (slice(first, first + ROWS_A_CHUNK) for first in range(0, len(times), ROWS_A_CHUNK))
    save_chunks(
        [
            chunk(run, policy, service, times[part], {name: all_[part] for name, all_ in columns.items()})
            for part in parts
        ]
    )


def read_series(
    run: Run, policy: str, service: str, start: float = -np.inf, end: float = np.inf
) -> dict[str, Series]:
    """The columns between two Unix times, with the times under "at". Empty where nothing is stored."""
    rows = run.chunks.filter(policy=policy, service=service).order_by("start")
    if np.isfinite(start):
        rows = rows.filter(end__gte=start)
    if np.isfinite(end):
        rows = rows.filter(start__lte=end)
    parts = list(unpacked(rows))
    names = dict.fromkeys(name for part in parts for name in part)
    whole = {
        name: np.concatenate([part.get(name, np.nan * part["at"]) for part in parts], dtype=np.float64)
        for name in names
    }
    if not whole:
        return {}
    wanted = slice(np.searchsorted(whole["at"], start), np.searchsorted(whole["at"], end, "right"))
    return {name: values[wanted] for name, values in whole.items()}


def unpacked(chunks: QuerySet[SeriesChunk]) -> Iterator[dict[str, Series]]:
    return (_unpack(columns, data) for columns, data in chunks.values_list("columns", "data"))


def _unpack(columns: list[str], data: bytes | memoryview) -> dict[str, Series]:
    raw = zlib.decompress(data)
    rows = len(raw) // (8 + 4 * len(columns))
    values = np.frombuffer(raw, "<f4", offset=8 * rows).reshape(len(columns), rows)
    return {"at": np.frombuffer(raw, "<f8", rows), **dict(zip(columns, values, strict=True))}
