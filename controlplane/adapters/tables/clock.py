"""A column of times, however they are written, as microseconds since 1970 in UTC."""

import re
import zoneinfo
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from controlplane.adapters.tables.numbers import read_numbers
from controlplane.adapters.tables.source import shown
from controlplane.adapters.tables.spellings import DAY_OR_MONTH_FIRST, spelling_of
from controlplane.adapters.tables.table import ROW, Table
from controlplane.contracts.durations import DAY, HOUR, MINUTE
from controlplane.contracts.errors import InputError

SECOND = 1_000_000
EARLIEST, LATEST = 3e8, 7.3e9  # Unix times from 1979 to 2200, which no two epoch units share
_EPOCH_UNITS = {"seconds": 1.0, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
_OFFSET_UNITS = {
    "ms|millis(econds)?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "mins?|minutes?": MINUTE,
    "h|hours?": HOUR,
}
_SERIAL_1970 = 25_569  # spreadsheets count days from 1899-12-30
_MAX_SPELLINGS = 12
NUMERIC = r"[-+]?\d[\d,]*(\.\d*)?([eE][-+]?\d+)?"


def offset_unit(column: str) -> float | None:
    """The seconds in one unit of a column such as `minute` or `elapsed (ms)`."""
    last = "".join(re.findall(r"[a-z]+", column.lower())[-1:])
    return next((size for names, size in _OFFSET_UNITS.items() if re.fullmatch(names, last)), None)


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")


class Clock:
    """Reads one column batch by batch. Small numbers count from an unknown start, in the unit that the
    column's name gives, or else in `bare_unit` seconds; with neither they are refused."""

    def __init__(self, table: Table, column: str, *, bare_unit: float | None = None) -> None:
        self.table, self.column = table, column
        self._offset_unit = offset_unit(f"{column} {table.units.get(column, '')}") or bare_unit
        self._zone = zone_named(table.source.hints.timezone)
        self._scale: tuple[float, float] | None = None  # seconds in a unit, and the unit's zero
        self._folded: set[int] = set()  # days whose repeated hour has been seen to begin again
        self._last_seen: dict[int, int] = {}
        self._newest_first: bool | None = None

    def read(self, batch: pl.DataFrame) -> pl.Series:
        """Null where the cell is empty. Any other cell that is no time is an error."""
        cells = batch[self.column]
        if cells.null_count() == len(cells):
            return cells.cast(pl.Int64)
        first: str = cells.drop_nulls()[0]
        numeric = re.fullmatch(NUMERIC, first) and not spelling_of(first)
        times = self._from_numbers(batch) if numeric else self._from_text(batch)
        return times.alias(self.column)

    def _refuse(self, batch: pl.DataFrame, wrong: pl.Series, cause: str) -> None:
        if (rows := batch.filter(wrong)).height:
            cell = shown(rows[self.column][0])
            raise self.table.source.error(f"{cell} in {shown(self.column)} {cause}", rows[ROW][0])

    def _from_numbers(self, batch: pl.DataFrame) -> pl.Series:
        cells = batch[self.column]
        rounded = cells.str.contains(r"^\d[.,]\d{0,6}E\+(09|1\d)$")
        if rounded.all() and cells.n_unique() < cells.count():
            self._refuse(batch, rounded, "has been rounded by a spreadsheet; export the file again")
        numbers = read_numbers(self.table, batch, self.column)
        if numbers.null_count() == len(numbers):
            return numbers.cast(pl.Int64)
        unit, zero = self._scale = self._scale or self._find_scale(batch, numbers.drop_nulls().to_numpy())
        seconds = (numbers - zero) * unit
        typical = float(np.median(seconds.drop_nulls().to_numpy()))
        outside = ~seconds.is_between(EARLIEST if typical >= EARLIEST else -EARLIEST, LATEST)
        self._refuse(batch, outside, "is not a time like the others")
        if zero:  # a spreadsheet's dates are local, and stored with a rounding error
            return self._from_local(batch, ((seconds * 100).round() * (SECOND // 100)).cast(pl.Int64))
        return (numbers * (unit * SECOND)).round().cast(pl.Int64)

    def _find_scale(self, batch: pl.DataFrame, numbers: NDArray[np.float64]) -> tuple[float, float]:
        typical = np.median(numbers)
        for name, unit in _EPOCH_UNITS.items():
            if EARLIEST <= typical * unit <= LATEST:
                self.table.note(f"Time zone: none needed; times are Unix {name}")
                return unit, 0
        if numbers.min() > 30_000 and numbers.max() < 70_000 and not offset_unit(self.column):
            whole_seconds = np.abs(numbers * DAY - np.rint(numbers * DAY)) < 0.01
            if whole_seconds.all() and (self._offset_unit is None or (numbers * 1000 % 1 > 1e-4).any()):
                self.table.note("Times: a spreadsheet's day numbers")
                return DAY, _SERIAL_1970
        elif self._offset_unit:
            self.table.note("Time zone: unknown; times count from a start that the file does not give")
            return self._offset_unit, 0
        raise self.table.source.error(
            f"{shown(batch[self.column].drop_nulls()[0])} in {shown(self.column)} is not a date or a Unix "
            "time; write dates, or end the column's name with its unit, such as 'seconds' or 'minutes'"
        )

    def _from_text(self, batch: pl.DataFrame) -> pl.Series:
        cells = batch[self.column]
        zoned = local = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
        left = cells.is_not_null()
        for _ in range(_MAX_SPELLINGS):
            if not left.any():
                break
            example: str = cells.filter(left)[0]
            either = re.match(DAY_OR_MONTH_FIRST, example)
            day_first = self._day_first if either else not self.table.source.hints.month_first
            if not (spelling := spelling_of(example, day_first=day_first)):
                break
            pending = cells if left.all() else cells.set(~left, None)
            times = pending.str.to_datetime(spelling.format, time_unit="us", strict=False, cache=False)
            times = times.to_physical()
            times = times.set(~times.is_between(0, LATEST * SECOND).fill_null(True), None)
            if times.filter(left)[0] is None:
                break
            if spelling.zoned:
                zoned = zoned.fill_null(times)
            else:
                local = local.fill_null(times)
            left &= times.is_null()
        self._refuse(batch, left, "is not a date and time such as 2024-01-31 14:00:00")
        if zoned.count():
            self.table.note("Time zone: as written in the file")
        return zoned.fill_null(self._from_local(batch, local)) if local.count() else zoned

    @cached_property
    def _day_first(self) -> bool:
        hints = self.table.source.hints
        if hints.day_first and hints.month_first:
            raise InputError("--day-first and --month-first contradict each other")
        day_first = hints.day_first if hints.day_first or hints.month_first else self._find_day_first()
        self.table.note(f"Dates: {'day' if day_first else 'month'} first")
        return day_first

    def _find_day_first(self) -> bool:
        """Reads ahead for a number above 12, which can only be a day."""
        example = ""
        for batch in self.table.batches([self.column]):
            cells = batch[self.column]
            parts = cells.str.extract_groups(DAY_OR_MONTH_FIRST).struct.unnest().cast(pl.Int8)
            first, second = parts.get_columns()
            example = example or "".join(cells.filter(first.is_not_null()).head(1))
            if (first > 12).any() or (second > 12).any():
                return bool((first > 12).sum() >= (second > 12).sum())
        raise self.table.source.error(
            f"{shown(example)} could have the day or the month first; "
            "say which with --day-first or --month-first"
        )

    def _from_local(self, batch: pl.DataFrame, local: pl.Series) -> pl.Series:
        if self._zone is None:
            self.table.note("Time zone: none in the file, so UTC is assumed (--timezone changes it)")
            return local
        self.table.note(f"Time zone: {self._zone}")
        naive = local.cast(pl.Datetime("us")).dt
        early = naive.replace_time_zone(self._zone, ambiguous="earliest", non_existent="null").to_physical()
        late = naive.replace_time_zone(self._zone, ambiguous="latest", non_existent="null").to_physical()
        skipped = early.is_null() & local.is_not_null()
        self._refuse(batch, skipped, f"does not exist in {self._zone}, where the clocks went forward")
        repeated = (early != late).arg_true().to_numpy()
        if not len(repeated):
            return early
        self.table.note("Daylight saving: the hour that occurs twice is told apart by the order of the rows")
        if self._newest_first is None:
            self._newest_first = local.diff().sign().sum() < 0
        times = local.gather(repeated).to_numpy()
        for day in np.unique(times // (DAY * SECOND)):
            today = times // (DAY * SECOND) == day
            again = self._second_time_round(int(day), -times[today] if self._newest_first else times[today])
            second = repeated[today][again != self._newest_first]
            early = early.scatter(second, late.gather(second))
        return early

    def _second_time_round(self, day: int, times: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which rows of the hour that the clocks repeat come in the file's second pass through it."""
        jumps = np.diff(times, prepend=self._last_seen.get(day, times[0])) <= -15 * MINUTE * SECOND
        self._last_seen[day] = int(times[-1])
        if day in self._folded:
            return np.ones(len(times), dtype=bool)
        if jumps.sum() == 1:
            self._folded.add(day)
            return np.cumsum(jumps) > 0
        stamps = pl.Series(times)
        if stamps.unique_counts().max() == 2:  # an hourly series, or rows sorted by local time
            return (~stamps.is_first_distinct()).to_numpy()
        return np.zeros(len(times), dtype=bool)


def zone_named(name: str | None) -> str | None:
    if not name:
        return None
    known = {zone.lower(): zone for zone in zoneinfo.available_timezones() - {"localtime", "Factory"}}
    if (zone := known.get(name.strip().lower())) is None:
        raise InputError(f"--timezone {shown(name)} is not a time zone such as UTC or Europe/Berlin")
    return zone
