"""A cluster trace as a scenario. The work is recorded; the nodes and the deadlines are assumed, and said."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from controlplane.adapters.cluster_traces import batch
from controlplane.adapters.cluster_traces.layouts import (
    ALIBABA_TASKS,
    GOOGLE_EVENTS,
    LAYOUTS,
    Layout,
    recognise,
)
from controlplane.adapters.cluster_traces.usage import Recorded, read_usage
from controlplane.adapters.tables import Source, Table, open_table
from controlplane.contracts.actions import MIB
from controlplane.contracts.durations import DAY, MINUTE, format_duration
from controlplane.contracts.entities import FULL_POD
from controlplane.contracts.trace import Series
from controlplane.simulation.checks import check
from controlplane.simulation.faults import MetricOutage
from controlplane.simulation.scenario import Load, NodeSpec, Scenario, ServiceSpec, TenantSpec
from controlplane.simulation.units import GIB

TIGHTNESS = 0.8  # the nodes hold this share of the recorded peak, so that work has to queue
PEAK_PODS = 20
POD_RPS = 100.0
_LONGEST_BRIDGED = 5 * MINUTE


def open_cluster_trace(source: Source) -> tuple[Table, Layout]:
    table = open_table(source)
    if (layout := recognise(table)) is None:
        titles = ", ".join(layout.title for layout in LAYOUTS)
        raise source.error(f"the rows do not have the published columns, in their order, of any of: {titles}")
    return table, layout


def import_scenario(
    source: Source, *, jobs: int = 500, services: int = 10, length: float = DAY, nodes: int | None = None
) -> tuple[Scenario, list[str]]:
    table, layout = open_cluster_trace(source)
    if layout in (GOOGLE_EVENTS, ALIBABA_TASKS):
        work = (batch.google_requests if layout is GOOGLE_EVENTS else batch.alibaba_dags)(table, jobs)
        parts = _batch_parts(work, table)
    else:
        parts = _service_parts(read_usage(table, layout, services), layout, length, table)
    cores = parts.pop("cores")
    count = nodes or max(2, math.ceil(cores / layout.cores))
    table.note(f"Assumed: {count:,} nodes (--nodes) of {layout.cores} cores and {layout.gibibytes} GiB")
    specs = [one for field in ("requests", "dags", "services") for one in parts.get(field, ())]
    scenario = Scenario(
        name=re.sub(r"\W+", "-", Path(source.path.name.removesuffix(".gz")).stem).strip("-")[:100]
        or "imported",
        description=f"From {layout.title}. {layout.credit}",
        synthetic=False,
        jitter=0.0,
        nodes=(NodeSpec(name="node", count=count, cpu=layout.cores, memory=layout.gibibytes * GIB),),
        tenants=tuple(TenantSpec(name=name) for name in sorted({one.tenant for one in specs})),
        **parts,
    )
    return check(scenario), [f"Format: {layout.title}", *table.notes]


def _batch_parts(work: batch.Work, table: Table) -> dict[str, Any]:
    table.note(batch.DEADLINES)
    end = max(one.at + (one.deadline or 0) for one in (*work.requests, *work.dags))
    duration = math.ceil(end / MINUTE) * MINUTE
    return {
        "requests": work.requests,
        "dags": work.dags,
        "duration": duration,
        "cores": TIGHTNESS * work.peak_cores,
    }


def _service_parts(recorded: list[Recorded], layout: Layout, length: float, table: Table) -> dict[str, Any]:
    step = recorded[0].step
    known = np.sum([~np.isnan(one.cpu) for one in recorded], axis=0)
    steps = min(max(round(length / step), 1), len(known))
    running = np.r_[0, np.cumsum(known)]
    first = int(np.argmax(running[steps:] - running[:-steps]))
    if steps < len(known):
        table.note(f"Kept: the {format_duration(steps * step)} with the fewest gaps (--length)")
    if steps < 2:
        table.note("Doubtful: there is only one measurement of each series, so the load never changes")
    table.note(f"Assumed: each series is the load of a service that needs {PEAK_PODS} pods at its peak")
    services, faults = [], []
    for one in recorded:
        cpu = one.cpu[first : first + steps]
        if np.nansum(cpu):
            services.append(_service(one, cpu, layout))
            faults += _outages(one.name, cpu, step)
    if faults:
        table.note(f"Gaps: {len(faults):,} long ones are metric outages, with the load drawn straight across")
    cores_a_byte = layout.cores / (layout.gibibytes * GIB)
    cores = sum(max(one.cpu, one.memory * cores_a_byte) * one.max_replicas for one in services)
    return {"services": tuple(services), "faults": tuple(faults), "duration": steps * step, "cores": cores}


def _service(recorded: Recorded, cpu: Series, layout: Layout) -> ServiceSpec:
    known = np.flatnonzero(~np.isnan(cpu))
    filled = np.interp(np.arange(len(cpu)), known, cpu[known])
    pod_share = float(filled.max()) / PEAK_PODS  # of a machine
    memory_share = np.clip(np.nan_to_num(recorded.memory).max() / (2 * PEAK_PODS), 0.001, 0.25)
    mebibytes = round(float(memory_share) * layout.gibibytes * 1024)
    return ServiceSpec(
        name=recorded.name,
        tenant=recorded.name,
        load=Load(
            rates=tuple(np.round(filled / pod_share * POD_RPS, 1).tolist()), step=recorded.step, noise=0.0
        ),
        pod_rps=POD_RPS,
        cpu=round(float(np.clip(pod_share * layout.cores / FULL_POD, 0.01, layout.cores / 2)), 2),
        memory=math.ceil(1.25 * mebibytes) * MIB,
        memory_used=mebibytes * MIB,
        max_replicas=2 * PEAK_PODS,
    )


def _outages(name: str, cpu: Series, step: float) -> list[MetricOutage]:
    edges = np.flatnonzero(np.diff(np.r_[0, np.isnan(cpu), 0])).reshape(-1, 2) * step
    return [
        MetricOutage(service=name, at=at, duration=end - at)
        for at, end in edges.tolist()
        if end - at > _LONGEST_BRIDGED
    ]
