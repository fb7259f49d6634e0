"""Named columns of text cells, from a separated file or from Parquet."""

import io
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, pairwise

import polars as pl

from controlplane.adapters.tables.layout import MAX_COLUMNS, find_layout, key
from controlplane.adapters.tables.source import MAX_ROWS, MB, Source, shown

MAX_BLANK_ROWS = 2_000_000  # more than a whole spreadsheet
MAX_GZIPPED_PARQUET = 256 * MB
ROW = "#row"  # the column that each batch gains: the row's number in the file, for messages
_OVERFLOW = "#overflow"
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


class Table(ABC):
    columns: list[str]
    has_header = True
    separator = ","

    def __init__(self, source: Source) -> None:
        self.source = source
        self.units: dict[str, str] = {}
        self.decimal_marks: dict[str, str] = {}  # by column, once a batch has shown it
        self.notes: list[str] = []  # what was understood or left out; complete once the batches are read

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def find(self, *names: str) -> str | None:
        """The first of these columns that the table has, whatever its letter case and spacing."""
        for name in names:
            found = [column for column in self.columns if key(column.removesuffix(" (2)")) == key(name)]
            if name in found and f"{name} (2)" not in found:
                return name
            if len(found) > 1:
                raise self.source.error(f"more than one column is called {shown(name)}; rename one")
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> list[str]:
        found = [self.find(name) for name in names]
        if missing := [name for name, column in zip(names, found, strict=True) if column is None]:
            has = f"it has {listed(self.columns)}" if self.has_header else "it has no header"
            raise self.source.error(f"no column is called {listed(missing)}; {has}")
        return [column for column in found if column]

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows, by which columns are told apart."""
        return next(self.batches(self.columns), pl.DataFrame(schema=dict.fromkeys(self.columns, pl.String)))

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These columns as trimmed text, null where empty, plus ROW. Blank rows are left out."""
        return (batch for batch in self._batches(list(dict.fromkeys(columns))) if batch.height)

    @abstractmethod
    def _batches(self, columns: list[str]) -> Iterator[pl.DataFrame]: ...


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more


def open_table(source: Source, expect: Collection[str] = ()) -> Table:
    """`expect` names columns that help to tell the header from a title above it."""
    return _Parquet(source) if source.head.startswith(b"PAR1") else _Separated(source, expect)


def _distinct(names: Sequence[str]) -> list[str]:
    """Names that Polars takes literally, each once."""
    seen: Counter[str] = Counter({ROW: 1, _OVERFLOW: 1, "*": 1})
    distinct = []
    for number, written in enumerate(names, 1):
        name = written.lstrip("^") or f"column {number}"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        distinct.append(name)
    return distinct


class _Separated(Table):
    def __init__(self, source: Source, expect: Collection[str]) -> None:
        super().__init__(source)
        self._layout = layout = find_layout(source, expect)
        self.has_header, self.separator = layout.header is not None, layout.separator
        self.columns = _distinct(layout.header or [""] * layout.width)
        self.units = dict(zip(self.columns, layout.units, strict=False))
        self.notes += layout.notes

    def _batches(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        row, kept = self._layout.skip_lines + 1, 0
        blocks = self.source.blocks(self._layout.skip_lines, quoted=True)
        for block, following in pairwise(chain(blocks, [b""])):
            cells = self._cells(block, row)
            row += cells.height
            cells = self._data_rows(cells)
            if row > MAX_BLANK_ROWS + 3 * (kept := kept + cells.height):
                raise self.source.error(f"more than {MAX_BLANK_ROWS:,} rows are blank")
            if not following and cells.height and self._is_total(cells.row(-1)[1:]):
                cells = cells.head(-1)
                self.note("Left out: the totals row")
            yield cells.select(ROW, *columns)

    def _is_total(self, cells: tuple[str | None, ...]) -> bool:
        words = [cell for cell in cells if cell and re.search(r"[^\W\deE]|:", cell)]
        return len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))

    def _cells(self, block: bytes, first_row: int) -> pl.DataFrame:
        # One column more than the header's catches a row with too many cells, which would shift silently.
        names = [*self.columns, _OVERFLOW]
        if block.count(b"\n") * len(names) > 2 * len(block) + MB:
            raise self.source.error("most rows are blank, or have far fewer cells than the header", first_row)
        numbered = self.separator.join(map(str, range(len(names)))).encode()
        try:
            cells = pl.read_csv(
                numbered + b"\n" + block,
                separator=self.separator,
                infer_schema=False,
                truncate_ragged_lines=True,
            )
        except pl.exceptions.PolarsError:
            odd = (n for n, line in enumerate(block.split(b"\n")) if line.count(b'"') % 2)
            cause = "a quote is never closed, or stands inside a cell that is not quoted"
            raise self.source.error(cause, first_row + next(odd, 0)) from None
        cells.columns = names
        if not block.isascii():  # full-width digits, no-break spaces, and accents as macOS stores them
            cells = cells.select(pl.all().str.normalize("NFKC"))
        text = pl.all().str.strip_chars(' \t"\ufeff')
        cells = cells.select(pl.when(text != "").then(text)).with_row_index(ROW, first_row)
        if (long := cells.filter(pl.col(_OVERFLOW).is_not_null())).height:
            cause = (
                f"more cells than the table's {len(self.columns)}; a separator inside a value needs quotes"
            )
            raise self.source.error(cause, long[ROW][0])
        return cells.drop(_OVERFLOW)

    def _data_rows(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Without blank rows, comments, and the header again, as where two exports were joined."""
        first, *others = map(pl.col, self.columns)
        remark = first.is_null() | first.str.starts_with("#") | first.str.starts_with("```")
        unwanted = pl.all_horizontal(remark, *(column.is_null() for column in others))
        if header := self._layout.header:
            same = (
                pl.col(name) == cell for name, cell in zip(self.columns[:3], header, strict=False) if cell
            )
            unwanted |= pl.all_horizontal(any(header[:3]), *same).fill_null(False)
        return cells.filter(~unwanted)


class _Parquet(Table):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        with source.path.open("rb") as file:
            plain = file.read(4) == b"PAR1"
        with self._reading():
            content = source.path.resolve() if plain else io.BytesIO(source.whole(MAX_GZIPPED_PARQUET))
            frame = pl.scan_parquet(content, glob=False, hive_partitioning=False, low_memory=True)
            schema = frame.collect_schema()
            self._rows: int = frame.select(pl.len()).collect().item()
        if self._rows > MAX_ROWS or len(schema) > MAX_COLUMNS:
            raise source.error(f"the table is past the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns")
        flat = {n: name for n, (name, kind) in enumerate(schema.items()) if not kind.is_nested()}
        self.columns = _distinct(list(flat.values()))
        self._frame = frame.select(pl.nth(n).alias(name) for n, name in zip(flat, self.columns, strict=True))

    def _batches(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        size = 2_000_000 // (len(columns) + 1)
        text = pl.col(columns).cast(pl.String).str.strip_chars()
        for offset in range(0, self._rows, size):
            with self._reading():
                batch = self._frame.slice(offset, size).select(pl.when(text != "").then(text)).collect()
            yield batch.with_row_index(ROW, offset + 1)
            if self.source.progress:
                self.source.progress(min((offset + size) / self._rows, 1.0))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise self.source.error(f"the Parquet file cannot be read: {shown(error, 120)}") from None
