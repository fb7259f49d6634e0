"""Tables as people really save them, read in batches so that memory does not grow with the file.

table = open_table(Source(path), expect=["offered_at", "status"])
offered, status = table.require("offered_at", "status")
clock = Clock(table, offered)
for batch in table.batches([offered, status]):
    microseconds = clock.read(batch)
"""

from controlplane.adapters.tables.clock import Clock
from controlplane.adapters.tables.numbers import read_numbers
from controlplane.adapters.tables.source import Source
from controlplane.adapters.tables.table import ROW, Table, open_table

__all__ = ["ROW", "Clock", "Source", "Table", "open_table", "read_numbers"]
