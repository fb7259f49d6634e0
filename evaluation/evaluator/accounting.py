"""Provider outcomes from accounting records: what was held, used and paid for over stretches of time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from controlplane.adapters.tables import ROW, Clock, Source, open_table, read_numbers
from controlplane.contracts.durations import HOUR, format_duration
from controlplane.contracts.experiments import OutcomeName
from controlplane.contracts.trace import Series

COLUMNS = ("start", "end", "allocated_cpu")
# CPU columns hold the mean cores of their stretch; the others hold its total.
_CORES: dict[str, OutcomeName] = {"allocated_cpu": "allocated_core_hours", "used_cpu": "used_core_hours"}
_TOTALS: dict[str, OutcomeName] = {"cost": "cost", "energy_kwh": "energy_kwh"}
SLACK = 1.0  # seconds between two stretches, as when one ends at 10:59:59 and the next starts at 11:00:00
MAX_ROWS = 20_000_000


@dataclass(frozen=True)
class Accounting:
    start: Series  # Unix times, in order
    end: Series
    amounts: dict[OutcomeName, Series]  # each stretch's total; NaN where its cell is empty

    def gap(self, start: float, end: float) -> str | None:
        """Why the records do not cover this time."""
        reached = np.r_[-np.inf, np.maximum.accumulate(self.end)]
        resumed = np.r_[self.start, np.inf]
        missing = np.minimum(resumed, end) - np.maximum(reached, start)
        if missing.max() <= SLACK and len(self.start):
            return None
        uncovered = format_duration(missing[missing > 0].sum())
        return f"The accounting records leave out {uncovered} of the time in which requests were offered."

    def split(self, edges: Series) -> dict[OutcomeName, Series]:
        """Each outcome between each two edges, for the outcomes that every stretch in that time has."""
        inside = (self.end > edges[0]) & (self.start <= edges[-1])
        start, end = self.start[inside] - edges[0], self.end[inside] - edges[0]
        order = np.argsort(np.r_[start, end], kind="stable")
        times = np.r_[start, end][order]
        parts = {}
        for outcome, amounts in self.amounts.items():
            rates = amounts[inside] / (end - start)
            if len(rates) and not np.isnan(rates).any():
                running = np.cumsum(np.r_[rates, -rates][order])
                accrued = np.r_[0, np.cumsum(running[:-1] * np.diff(times))]
                parts[outcome] = np.diff(np.interp(edges - edges[0], times, accrued))
        return parts


def read_accounting(source: Source, cpu_price: float | None = None) -> Accounting:
    """`cpu_price`, for a core-hour, gives the cost where the file has no column for it."""
    rows = _rows(source).sort("start")
    earlier_end = pl.col("end").shift().over("resource")
    wrong = {
        "start and end must be given, in that order": (pl.col("end") <= pl.col("start")).fill_null(True),
        "an amount is negative": pl.any_horizontal(pl.exclude(ROW, "start", "end", "resource") < 0),
        "its time overlaps another row's; tell pods or nodes apart in a column called 'resource'": (
            pl.col("start") < earlier_end - 1e-3
        ),
    }
    for cause, condition in wrong.items():
        if (found := rows.filter(condition)).height:
            raise source.error(cause, found[ROW][0])
    start, end = rows["start"].to_numpy(), rows["end"].to_numpy()
    amounts = {to: rows[of].to_numpy() * (end - start) / HOUR for of, to in _CORES.items() if of in rows}
    amounts |= {to: rows[of].to_numpy() for of, to in _TOTALS.items() if of in rows}
    if cpu_price is not None:
        amounts.setdefault("cost", amounts["allocated_core_hours"] * cpu_price)
    return Accounting(start, end, amounts)


def _rows(source: Source) -> pl.DataFrame:
    table = open_table(source, expect=COLUMNS)
    start, end, _ = table.require(*COLUMNS)
    clocks = {"start": Clock(table, start, bare_unit=1.0), "end": Clock(table, end, bare_unit=1.0)}
    numbers = {name: column for name in (*_CORES, *_TOTALS) if (column := table.find(name))}
    resource = table.find("resource", "pod", "node")
    parts, rows = [], 0
    for batch in table.batches([start, end, *numbers.values(), *filter(None, [resource])]):
        if (rows := rows + batch.height) > MAX_ROWS:
            raise source.error(f"more than the limit of {MAX_ROWS:,} accounting records")
        columns = {name: clock.read(batch) / 1e6 for name, clock in clocks.items()}
        columns |= {name: read_numbers(table, batch, column) for name, column in numbers.items()}
        parts.append(batch.select(ROW, resource=pl.col(resource).hash() if resource else 0, **columns))
    if not parts:
        raise source.error("there are no accounting records in it")
    return pl.concat(parts)
