"""Reads a request ledger into a few numbers a row, so that ten million rows fit in memory."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from controlplane.adapters.tables import ROW, Clock, Source, Table, open_table
from controlplane.adapters.tables.source import shown
from controlplane.adapters.tables.table import listed
from evaluation.evaluator.statuses import Fate, fate_of

COLUMNS = ("request_id", "tenant", "offered_at", "finished_at", "status")
NO_TENANT = "(none)"
NEVER = np.iinfo(np.int64).max
MAX_TENANTS = 100_000
MAX_STATUSES = 10_000
_KEPT = {"key": pl.UInt64, "tenant": pl.UInt32, "offered": pl.Int64, "latency": pl.Int64, "fate": pl.UInt8}


@dataclass(frozen=True)
class Ledger:
    """Times are in microseconds."""

    tenants: list[str]
    tenant: NDArray[np.uint32]  # an index into `tenants`
    offered_at: NDArray[np.int64]
    latency: NDArray[np.int64]  # NEVER unless the request was answered with success
    fates: Counter[Fate]
    statuses: Counter[str]
    deadlines: int
    on_time: int
    notes: list[str]


def read_ledger(source: Source, good_statuses: Collection[str] = ()) -> Ledger:
    reader = _Reader(open_table(source, expect=COLUMNS), good_statuses)
    parts = [reader.digest(batch) for batch in reader.table.batches(reader.columns)]
    rows = pl.concat([pl.DataFrame(schema=_KEPT), *parts], rechunk=False)
    del parts  # so that each column is freed as soon as it has been copied
    reader.refuse_repeats(rows.drop_in_place("key").to_numpy(writable=True))
    reader.check_statuses()
    fates = np.bincount(rows.drop_in_place("fate").to_numpy(), minlength=len(Fate))
    return Ledger(
        tenants=reader.tenant_names(),
        tenant=rows.drop_in_place("tenant").to_numpy(),
        offered_at=rows.drop_in_place("offered").to_numpy(),
        latency=rows.drop_in_place("latency").to_numpy(),
        fates=Counter({fate: int(fates[fate]) for fate in Fate}),
        statuses=reader.statuses,
        deadlines=reader.deadlines,
        on_time=reader.on_time,
        notes=reader.table.notes,
    )


class _Reader:
    def __init__(self, table: Table, good_statuses: Collection[str]) -> None:
        self.table, self._good = table, good_statuses
        self.columns = table.require(*COLUMNS)
        self._id, self._tenant, offered, finished, self._status = self.columns
        self._offered, self._finished = (Clock(table, one, bare_unit=1.0) for one in (offered, finished))
        self._deadline = None
        if deadline := table.find("deadline", "deadline_at"):
            self._deadline = Clock(table, deadline, bare_unit=1.0)
            self.columns.append(deadline)
        self._numbers: dict[str, int] = {}  # by a tenant's plainest spelling
        self._spellings: Counter[str] = Counter()
        self.statuses: Counter[str] = Counter()
        self.deadlines = self.on_time = 0
        self._fates: dict[str, Fate | None] = {}

    def digest(self, batch: pl.DataFrame) -> pl.DataFrame:
        offered, finished = self._offered.read(batch), self._finished.read(batch)
        self._refuse(batch, batch[self._id].is_null(), "the request has no request_id")
        self._refuse(batch, offered.is_null(), "the request has no offered_at")
        self._refuse(batch, finished < offered, "the request finished before it was offered")
        fate = self._fate(batch[self._status].fill_null(""))
        fate = fate.set((fate == Fate.ANSWERED) & finished.is_null(), Fate.UNFINISHED)
        answered = fate == Fate.ANSWERED
        if self._deadline:
            deadline = self._deadline.read(batch)
            self._refuse(batch, deadline < offered, "the deadline must be a time, and not before offered_at")
            self.deadlines += deadline.count()
            self.on_time += int((answered & (finished <= deadline)).sum())
        self._spellings.update(dict(self._written_tenants(batch).value_counts().iter_rows()))
        if len(self._spellings) > MAX_TENANTS:
            raise self.table.source.error(f"more than the limit of {MAX_TENANTS:,} tenants")
        tenants = self._tenants(batch)
        return pl.DataFrame(
            {
                "key": _keys(batch[self._id], tenants),
                "tenant": tenants,
                "offered": offered,
                "latency": (finished - offered).set(~answered, NEVER),
                "fate": fate,
            }
        )

    def refuse_repeats(self, keys: NDArray[np.uint64]) -> None:
        """A good request that is listed twice would flatter the result."""
        keys.sort()
        suspects = keys[1:][keys[1:] == keys[:-1]][:100].tolist()
        if not suspects:
            return
        first_rows: dict[tuple[str, int], int] = {}
        for batch in self.table.batches([self._id, self._tenant]):  # equal hashes are not yet equal ids
            tenants = self._tenants(batch)
            rows = pl.DataFrame({"row": batch[ROW], "request": batch[self._id], "tenant": tenants})
            for row, request, tenant in rows.filter(
                _keys(batch[self._id], tenants).is_in(suspects)
            ).iter_rows():
                if (first := first_rows.setdefault((request, tenant), row)) != row:
                    cause = f"request {shown(request)} is already in row {first}; list each request once"
                    raise self.table.source.error(cause, row)

    def check_statuses(self) -> None:
        unknown = sorted(status for status, fate in self._fates.items() if fate is None)
        if unknown and not self._good and Fate.ANSWERED not in self._fates.values():
            raise self.table.source.error(
                f"none of the statuses {listed(unknown)} is known to mean success; "
                "say which status does with --good-status"
            )
        if unknown:
            self.table.note(f"Counted as failed: {listed(unknown)} (--good-status changes it)")

    def tenant_names(self) -> list[str]:
        """Each by its commonest spelling."""
        names = {self._number(name): name for name, _ in reversed(self._spellings.most_common())}
        if len(names) < len(self._spellings):
            self.table.note("Tenants: names that differ only in letter case or a final full stop are one")
        return [names[number] for number in range(len(names))]

    def _fate(self, statuses: pl.Series) -> pl.Series:
        counts = dict(statuses.alias("status").value_counts().iter_rows())
        self.statuses.update(counts)
        if len(self.statuses) > MAX_STATUSES:
            raise self.table.source.error(f"more than the limit of {MAX_STATUSES:,} different statuses")
        self._fates |= {status: fate_of(status, self._good) for status in counts.keys() - self._fates.keys()}
        known = {status: int(fate) for status in counts if (fate := self._fates[status]) is not None}
        return statuses.replace_strict(known, default=int(Fate.FAILED), return_dtype=pl.UInt8)

    def _written_tenants(self, batch: pl.DataFrame) -> pl.Series:
        return batch[self._tenant].fill_null(NO_TENANT).alias("tenant")

    def _tenants(self, batch: pl.DataFrame) -> pl.Series:
        names = self._written_tenants(batch)
        return names.replace_strict(
            {name: self._number(name) for name in names.unique()}, return_dtype=pl.UInt32
        )

    def _number(self, name: str) -> int:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        return self._numbers.setdefault(plain, len(self._numbers))

    def _refuse(self, batch: pl.DataFrame, wrong: pl.Series, cause: str) -> None:
        if wrong.any():
            raise self.table.source.error(cause, batch[ROW].filter(wrong)[0])


def _keys(requests: pl.Series, tenants: pl.Series) -> pl.Series:
    return requests.hash(1) ^ tenants.hash(2)
