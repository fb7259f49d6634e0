"""Offered load from the files that users have."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from controlplane.contracts.durations import format_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.trace import Trace

NO_HINTS = TraceHints()


def read_trace(
    path: Path,
    hints: TraceHints = NO_HINTS,
    *,
    name: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Trace:
    try:
        table = pl.read_csv(path, infer_schema=False, glob=False)
        if not {"timestamp", "requests"} <= set(table.columns):
            raise InputError(f"{path.name} needs the columns timestamp and requests")
        times = table["timestamp"].str.to_datetime(time_zone="UTC").dt.epoch("s").to_numpy()
        counts = table["requests"].cast(pl.Float64).to_numpy()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path.name} cannot be read: {str(error).splitlines()[0]}") from None
    if len(np.unique(times)) < 2:
        raise InputError(f"{path.name} has fewer than two rows of data")
    if (counts < 0).any():
        raise InputError(f"{path.name} has a negative count of requests")
    step = float(np.median(np.diff(np.unique(times))))
    slots = np.rint((times - times.min()) / step).astype(int)
    rates = np.full(slots.max() + 1, np.nan)
    rates[slots] = counts / step
    if progress:
        progress(1.0)
    notes = ("Column: requests, a count in each row", f"Step: {format_duration(step)}")
    return Trace(name or path.stem, float(times.min()), step, rates, notes)
