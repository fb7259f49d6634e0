"""The columns of a cluster trace as numbers and names."""

from collections.abc import Sequence

import polars as pl

from controlplane.adapters.cluster_traces.layouts import Layout
from controlplane.adapters.tables import ROW, Table, read_numbers

MOST_ROWS = 2_500_000  # the published files have up to hundreds of millions; a scenario needs far fewer
_LARGEST = 1e15


def read_rows(
    table: Table, layout: Layout, numbers: Sequence[str], names: Sequence[str] = ()
) -> pl.DataFrame:
    column = dict(zip(layout.names, table.columns, strict=False))
    parts, rows = [], 0
    for batch in table.batches([column[name] for name in (*numbers, *names)]):
        if rows >= MOST_ROWS:
            table.note(f"Partial: only the first {rows:,} rows were read")
            break
        values = [read_numbers(table, batch, column[name]).alias(name) for name in numbers]
        for one in values:
            if (huge := batch.filter(one.abs() > _LARGEST)).height and one.name != "time":
                raise table.source.error(f"the {one.name} is impossibly large", huge[ROW][0])
        parts.append(pl.DataFrame(values + [batch[column[name]].str.head(200).alias(name) for name in names]))
        rows += batch.height
    return pl.concat(parts)
