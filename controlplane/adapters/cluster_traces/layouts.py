"""The published layouts. Their files have no header, so each is known by the look of its rows."""

import re
from dataclasses import dataclass

from controlplane.adapters.tables import Table


@dataclass(frozen=True)
class Layout:
    title: str
    credit: str
    cores: int  # of the largest machine; the traces give sizes as shares of it
    gibibytes: int
    columns: str  # in the publisher's order
    row: str  # what a row looks like, with its cells joined by spaces

    @property
    def names(self) -> list[str]:
        return self.columns.split()


_GOOGLE = ("Google cluster-usage traces, CC BY 4.0.", 32, 128)
_ALIBABA = ("Alibaba Cluster Trace Program, for research and study.", 96, 512)
_NUMBER = r"[-\d.,eE+]*"
GOOGLE_EVENTS = Layout(
    "Google 2011 task events",
    *_GOOGLE,
    "time missing job index machine event user scheduling_class priority cpu memory disk spread",
    rf"({_NUMBER} ){{5}}[0-8](\.0)? \S*( {_NUMBER}){{6}}",
)
GOOGLE_USAGE = Layout(
    "Google 2011 task usage",
    *_GOOGLE,
    "start end job index machine cpu memory assigned_memory unmapped_cache cache max_memory disk_time disk "
    "max_cpu max_disk_time cpi mai",
    rf"\d[\d.,]{{8,}}( {_NUMBER}){{18,19}}",
)
ALIBABA_MACHINES = Layout(
    "Alibaba 2018 machine usage",
    *_ALIBABA,
    "machine time cpu memory memory_bandwidth cache_misses net_in net_out disk",
    rf"m_\d+( {_NUMBER}){{8}}",
)
ALIBABA_TASKS = Layout(
    "Alibaba 2018 batch tasks",
    *_ALIBABA,
    "task instances job type status start end cpu memory",
    rf"\S+ {_NUMBER} j_\d+ \S* \S*( {_NUMBER}){{4}}",
)
LAYOUTS = (GOOGLE_EVENTS, GOOGLE_USAGE, ALIBABA_MACHINES, ALIBABA_TASKS)


def recognise(table: Table) -> Layout | None:
    if not 9 <= len(table.columns) <= 21:
        return None
    rows = [
        " ".join((cell or "").replace(" ", "") for cell in row)
        for row in table.sample.select(table.columns).head(50).rows()
    ]
    for layout in LAYOUTS:
        # A copy may have gained a header; rows of bare numbers under one could be anything.
        if (
            layout in (GOOGLE_EVENTS, GOOGLE_USAGE)
            and table.has_header
            and "job" not in table.columns[2].lower()
        ):
            continue
        if 2 * sum(bool(re.fullmatch(f"{layout.row} ?", row, re.IGNORECASE)) for row in rows) > len(rows):
            return layout
    return None
