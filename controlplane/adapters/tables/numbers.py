"""Numbers as spreadsheets and dashboards write them: 1,234.5 and 1.234,5 and 1.2K req/s."""

import polars as pl

from controlplane.adapters.tables.source import shown
from controlplane.adapters.tables.table import ROW, Table

MISSING = ["nan", "na", "n/a", "#n/a", "null", "none", "nil", "undefined", "no data", "-", "inf", "+inf"]
MISSING += ["-inf", "infinity", "-infinity", "#div/0!", "#value!", "#ref!", "#num!"]
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "m": 1e-3}
# The digits, then a scale that stands alone or right before a unit of requests, then the unit.
_CELL = (
    r"^(?<digits>[-+]?(?:\d{1,3}(?:[ ']\d{3})+|\d|[.,]\d)[\d.,]*)(?<exponent>[eE][-+]?\d+)?\s*"
    r"(?:(?<scale>Mil|Bil|[kKMGm])(?:\s+|$|(?<joined>(?:req|op|rp|c/)\S*)))?(?<unit>[\p{L}%/][\p{L}%/ .]*)?$"
)


def split_cells(cells: pl.Series) -> pl.DataFrame:
    """Each cell's digits, exponent, scale and unit. The digits are null where it is not a number."""
    text = cells.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    parts = text.str.extract_groups(_CELL).struct.unnest()
    return parts.with_columns(unit=pl.coalesce("joined", "unit").str.strip_chars())


def read_numbers(table: Table, batch: pl.DataFrame, column: str) -> pl.Series:
    """Floats, null where the cell is empty or says that it has no value. Any other text is an error."""
    numbers, units = read_quantities(table, batch, column)
    if units:
        raise table.source.error(f"{shown(column)} should hold plain numbers, not {shown(units[0])}")
    return numbers


def read_quantities(table: Table, batch: pl.DataFrame, column: str) -> tuple[pl.Series, list[str]]:
    """The numbers, and the units that are written beside them."""
    cells = batch[column]
    numbers = cells.cast(pl.Float64, strict=False)
    units: list[str] = []
    plain = numbers.null_count() == cells.null_count() and table.source.hints.decimal != "comma"
    if not plain or (table.separator != "," and _decimal_mark(table, column, cells) == ","):
        parts = split_cells(cells)
        digits = parts["digits"].str.replace_all("[ ']", "")
        mark = _decimal_mark(table, column, digits)
        group = "," if mark == "." else "."
        well_formed = digits.str.contains(
            rf"^[-+]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}})([{mark}]\d*)?$"
        )
        digits = digits.str.replace_all(group, "", literal=True).str.replace(mark, ".", literal=True)
        numbers = (digits + parts["exponent"].fill_null("")).cast(pl.Float64, strict=False)
        numbers *= parts["scale"].replace_strict(_SCALES, default=1.0, return_dtype=pl.Float64)
        bad = ~(well_formed & numbers.is_not_null()).fill_null(False) & ~cells.str.to_lowercase().is_in(
            MISSING
        )
        if (wrong := batch.filter(bad)).height:
            raise table.source.error(
                f"{shown(wrong[column][0])} in {shown(column)} is not a number", wrong[ROW][0]
            )
        units = parts["unit"].drop_nulls().unique(maintain_order=True).to_list()
        if mark == ",":
            table.note("Numbers: with a decimal comma")
    return numbers.set(~numbers.is_finite().fill_null(True), None).alias(column), units


def _decimal_mark(table: Table, column: str, digits: pl.Series) -> str:
    if table.source.hints.decimal:
        return "." if table.source.hints.decimal == "point" else ","
    if column not in table.decimal_marks:
        marked = digits.filter(digits.str.contains("[.,]"))
        if marked.is_empty():
            return "."
        table.decimal_marks[column] = _deduce_mark(table, digits, marked)
    return table.decimal_marks[column]


def _deduce_mark(table: Table, digits: pl.Series, marked: pl.Series) -> str:
    either_way = marked.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
    if (clear := marked.filter(~either_way)).len():
        example: str = clear[0]
        last = max(".,", key=example.rfind)
        return last if example.count(last) == 1 else ".,".replace(last, "")
    mark = "," if marked.str.contains(",", literal=True).any() else "."
    if mark == "." and table.separator == ",":
        return "."
    # A writer that groups thousands never writes 1234, and one that writes 12 for 12.000 never writes 1.230.
    whole = digits.filter(digits.str.contains(r"^[-+]?\d+$"))
    if marked.str.contains(mark, literal=True).all():
        if whole.str.contains(r"\d{4}").any():
            return mark
        if whole.str.contains("[1-9]").any() and marked.str.ends_with("0").any():
            return ".,".replace(mark, "")
    raise table.source.error(
        f"{shown(marked[0])} could have a decimal mark or a thousands mark; "
        "say which is the decimal mark with --decimal point or --decimal comma"
    )
