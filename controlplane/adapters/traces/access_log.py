"""Apache and nginx access logs: a request a line, with its time in square brackets."""

import re

import polars as pl

from controlplane.adapters.tables import Source
from controlplane.adapters.tables.source import shown
from controlplane.adapters.traces.grid import Grid
from controlplane.adapters.traces.tally import Tally
from controlplane.contracts.errors import InputError

_COMMON = r"[0-9]{2}/[A-Za-z]{3}/[0-9]{4}:[0-9]{2}:[0-9]{2}:[0-9]{2}\s[-+][0-9]{4}"
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?:Z|[-+][0-9]{2}:?[0-9]{2})"
_STAMP = rf"\[({_COMMON}|{_ISO})\]"
_FORMATS = ("%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%dT%H:%M:%S%.f%#z")
_MOST_UNREADABLE = 0.1
_PATIENCE = 1_000_000  # unreadable lines


def is_access_log(source: Source) -> bool:
    return re.search(rf'{_STAMP}[^\n"]{{0,200}}"[A-Z]{{3,10}} ', source.opening) is not None


def read_access_log(source: Source) -> tuple[Grid, list[str]]:
    tally, unreadable, total, example = Tally(), 0, 0, ""
    # Clients put any bytes they like into a log, and only the time is read.
    for block in source.blocks(errors="replace"):
        lines = pl.Series("line", [block]).cast(pl.String).str.split("\n").explode()
        lines = lines.filter(lines.str.contains(r"\S"))
        stamps = lines.str.extract(_STAMP)
        # A busy log repeats each second many times, so only the distinct stamps are parsed.
        counted = stamps.value_counts().select(
            pl.coalesce(
                pl.col("line").str.to_datetime(f, time_unit="us", strict=False) for f in _FORMATS
            ).dt.epoch("s"),
            pl.col("count").cast(pl.Int64),
        )
        counted = counted.filter(pl.col("line").is_between(0, 2**33))
        tally.add(counted["line"].to_numpy(), counted["count"].to_numpy())
        total += len(lines)
        unreadable += len(lines) - int(counted["count"].sum())
        example = example or "".join(lines.filter(stamps.is_null()).head(1))
        if unreadable > max(total / 2, _PATIENCE):
            break
    lost = f"{unreadable:,} of {total:,} lines have no time in brackets that can be read"
    lost += f", such as {shown(example)}" if example else ""
    if unreadable > max(_MOST_UNREADABLE * total, 2):
        raise InputError(lost)
    notes = ["Format: access log", "Time zone: as written in the file"]
    return tally.grid(), notes + [f"Left out: {lost}"] * bool(unreadable)
