"""Recorded CPU and memory use over time: of each Alibaba machine, or of each Google job."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from controlplane.adapters.cluster_traces.layouts import ALIBABA_MACHINES, GOOGLE_USAGE, Layout
from controlplane.adapters.cluster_traces.rows import read_rows
from controlplane.adapters.tables import Table
from controlplane.contracts.durations import DAY, MINUTE
from controlplane.contracts.trace import Series

_LONGEST = 60 * DAY


@dataclass(frozen=True, eq=False)
class Recorded:
    """In shares of one machine; a job on many machines can use more than 1. NaN is a gap."""

    name: str
    start: float  # seconds since the trace began, the same for all series of a file
    step: float
    cpu: Series
    memory: Series


def read_usage(table: Table, layout: Layout, most: int) -> list[Recorded]:
    """The `most` series that used the most CPU."""
    step = 5.0 * MINUTE if layout is GOOGLE_USAGE else float(MINUTE)
    steps = _google(table, step) if layout is GOOGLE_USAGE else _alibaba(table, step)
    totals = steps.group_by("name").agg(pl.col("cpu").sum()).filter(pl.col("cpu") > 0)
    if totals.is_empty():
        raise table.source.error("no row records any use of CPU: too little for a scenario")
    if totals.height > most:
        table.note(f"Kept: the {most:,} of {totals.height:,} series that used the most CPU (--services)")
    slots = steps["slot"].to_numpy()
    first, length = int(slots.min()), int(np.ptp(slots)) + 1
    recorded = []
    for name in totals.sort("cpu", "name", descending=[True, False])["name"].head(most):
        own, values = steps.filter(name=name), np.full((2, length), np.nan)
        values[:, own["slot"].to_numpy() - first] = own.select("cpu", "memory").to_numpy().T
        recorded.append(Recorded(name, first * step, step, values[0], values[1]))
    return recorded


def _alibaba(table: Table, step: float) -> pl.DataFrame:
    rows = read_rows(table, ALIBABA_MACHINES, ("time", "cpu", "memory"), ["machine"])
    percent = pl.col("cpu", "memory")  # the publisher marks a faulty reading with -1 or 101
    return (
        rows.filter(pl.col("time").is_between(0, _LONGEST), pl.col("machine").is_not_null())
        .group_by(
            name=pl.col("machine").str.to_lowercase().str.replace_all(r"\W", "_"),
            slot=(pl.col("time") // step).cast(pl.Int64),
        )
        .agg(pl.when(percent.is_between(0, 100)).then(percent).mean() / 100)
    )


def _google(table: Table, step: float) -> pl.DataFrame:
    rows = read_rows(table, GOOGLE_USAGE, ("start", "end", "job", "cpu", "memory")).drop_nulls()
    share = ((pl.col("end") - pl.col("start")) / 1e6 / step).clip(0, 1)  # a task may run for part of a step
    return (
        rows.filter(pl.col("start").is_between(0, _LONGEST * 1e6), pl.col("cpu").is_between(0, 1))
        .group_by(
            name=pl.format("job-{}", pl.col("job").cast(pl.Int64)),
            slot=(pl.col("start") / 1e6 // step).cast(pl.Int64),
        )
        .agg((pl.col("cpu", "memory") * share).sum())
    )
