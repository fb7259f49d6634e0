"""Where the table is in a text file: its separator, its header and its first row of data."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from controlplane.adapters.tables.source import MB, Source

MAX_COLUMNS = 5_000
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}  # a tie goes to the first
ONE_COLUMN = "\x1f"
TIME_NAMES = ("timestamp", "time", "datetime", "date", "ts", "ds", "epoch")
_SAMPLE_LINES = 300
_VALUE = re.compile(r"[-+]?\.?\d[\d.,\s]*(e[-+]?\d+)?\s?[a-z/%]{0,8}( [a-z/]{1,8})?", re.IGNORECASE)
_MOMENT = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d|\d:\d\d|\d [A-Za-z]{3,9} \d{4}")


def key(name: str) -> str:
    """What is left of a column name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    units: list[str]  # from a row below the header
    width: int
    skip_lines: int  # above the first row of data
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    begin: int
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def has_values(self) -> bool:
        return any(_VALUE.fullmatch(cell) or _MOMENT.match(cell) for cell in self.cells) or self.has_time

    @property
    def has_time(self) -> bool:
        return any(_MOMENT.search(cell) and not re.search(r"[=_{]|[a-z]{10}", cell) for cell in self.cells)


def find_layout(source: Source, expect: Collection[str] = ()) -> Layout:
    lines = _first_lines(source)
    separator = None
    if lines and (declared := re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*\n?', lines[0], re.IGNORECASE)):
        separator, lines[0] = declared[1], "\n"
    separator = separator or _find_separator(source, lines)
    rows = _rows(source, lines, separator)
    if not rows:
        raise source.error(
            "the file is empty" if len(lines) < _SAMPLE_LINES else "no table starts near the top"
        )
    width = max(len(row.cells) for row in rows)
    if width > MAX_COLUMNS:
        raise source.error(f"the table has {width:,} columns; the limit is {MAX_COLUMNS:,}")

    usual = Counter(row.filled for row in rows).most_common(1)[0][0]
    full = [row for row in rows if 2 * (row.filled + (not row.cells[0])) > usual]
    header = _find_header(full, {key(name) for name in (*expect, *TIME_NAMES)})
    top = header or next((row for row in full if row.has_values), full[0])
    notes = [f"Separator: {SEPARATORS.get(separator, repr(separator))}"] * (
        separator not in (",", ONE_COLUMN)
    )
    if above := rows.index(top):
        notes.append(f"Left out: {above} row{'s' * (above > 1)} above the table")
    if header is None:
        return Layout(separator, None, [], width, top.begin, tuple(notes))

    below = rows[above + 1 : above + 2]
    units = below[0] if below and _is_units(below[0]) else None
    skip = (units or header).end
    return Layout(
        separator, header.cells, units.cells if units else [], len(header.cells), skip, tuple(notes)
    )


def _first_lines(source: Source) -> list[str]:
    lines: list[str] = []
    with source.text() as (text, _):
        while len(lines) < _SAMPLE_LINES and sum(map(len, lines)) < MB and (line := source.line(text)):
            lines.append(line)
    if any("\0" in line for line in lines[:1]):
        raise source.error("this is not a text table; if it is UTF-16 text, say so with --encoding")
    return lines


def _rows(source: Source, lines: list[str], separator: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, begin = [], 0
    try:
        for raw in reader:
            row = _Row([cell.strip() for cell in raw], begin, reader.line_num)
            begin = row.end
            if row.filled > 1 or (row.filled and not row.cells[0].startswith(("#", "```"))):
                rows.append(row)
    except csv.Error:
        raise source.error("a cell is longer than 128 KB, or a quote is never closed", begin + 1) from None
    return rows


def _find_separator(source: Source, lines: list[str]) -> str:
    def evenness(separator: str) -> int:
        """How many rows this separator splits into the same number of cells."""
        if not any(separator in line for line in lines):
            return 0
        widths = Counter(len(row.cells) for row in _rows(source, lines, separator) if len(row.cells) > 1)
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=evenness)
    filled = sum(1 for line in lines if line.strip() and not line.startswith("#"))
    return best if evenness(best) > filled // 4 else ONE_COLUMN


def _find_header(rows: list[_Row], known: set[str]) -> _Row | None:
    """The fullest row that has a known column name, or else the fullest row of words above the data."""
    named = [row for row in rows[:50] if known & set(map(key, row.cells)) and not row.has_time]
    if named:
        return max(named, key=lambda row: (len(known & set(map(key, row.cells))), row.filled))
    words: list[_Row] = []
    if not any(row.has_values for row in rows):
        return rows[0]
    for index, row in enumerate(rows[:50]):
        if all(later.has_values for later in islice(rows, index, index + 3)):
            break
        if not row.has_values and not _is_units(row):
            words.append(row)
    return max(reversed(words), key=lambda row: row.filled, default=None)


def _is_units(row: _Row) -> bool:
    unit = r"-?|[\[(].*[\])]|\w*/\w+|utc|[mµun]?s|rp[sm]|qps|%"
    return all(re.fullmatch(unit, cell, re.IGNORECASE) for cell in row.cells)
