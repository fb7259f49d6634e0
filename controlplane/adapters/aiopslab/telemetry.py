"""cAdvisor series and spans, summed up for each service in steps of 15 s. What is absent stays absent."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import polars as pl

from controlplane.contracts.entities import FULL_POD, MAX_METRIC_AGE, Kind, Replica, Service, Tenant, Usage
from controlplane.contracts.snapshot import Snapshot, World

STEP = 15.0
KPIS = {
    "container_cpu_usage_seconds_total": "cpu_seconds",
    "container_memory_working_set_bytes": "memory",
    "container_spec_memory_limit_bytes": "memory_limit",
    "container_spec_cpu_shares": "shares",
}
_POD_SUFFIX = r"-([a-z0-9]{6,10}-[a-z0-9]{5}|\d+)$"  # of a Deployment's pod, or a StatefulSet's


def pod_usage(metrics: pl.DataFrame) -> pl.DataFrame:
    """One row for each pod and time: at, pod, node, service, cpu, memory, memory_limit and cpu_request."""
    # The export drops container names, so a pod has several rows at once. The largest is its total.
    kpis = (pl.col("value").filter(pl.col("kpi_name") == kpi).max().alias(name) for kpi, name in KPIS.items())
    rows = metrics.drop_nulls().group_by("cmdb_id", at="timestamp").agg(kpis).sort("cmdb_id", "at")
    counter, at = pl.col("cpu_seconds"), pl.col("at")
    grown = counter - counter.forward_fill().shift().over("cmdb_id")
    elapsed = at - pl.when(counter.is_not_null()).then(at).forward_fill().shift().over("cmdb_id")
    place = pl.col("cmdb_id").str.extract_groups(r"^(?:(?<node>.*)\.)?(?<pod>[^.]+)$").struct.unnest()
    places = rows.select("cmdb_id").unique().with_columns(place)  # each name is taken apart once
    places = places.with_columns(service=pl.col("pod").str.replace(_POD_SUFFIX, ""))
    usage = rows.select(
        "cmdb_id",
        at,
        # Across a counter's reset or a long gap, what was used is not known.
        cpu=pl.when(grown >= 0, elapsed <= MAX_METRIC_AGE).then(grown / elapsed),
        memory="memory",
        memory_limit=pl.col("memory_limit").replace(0, None),
        cpu_request=pl.when(pl.col("shares") > 2).then(pl.col("shares") / 1024),  # 2 stands for no request
    )
    return usage.join(places, on="cmdb_id", maintain_order="left").drop("cmdb_id")


def call_outcomes(spans: pl.DataFrame) -> pl.DataFrame:
    """One row for each span at which a request enters a service: at, service, seconds, failed and own_fault.

    Errors travel up to the callers. A failure is a service's own when no service that it called failed.
    """
    spans = spans.drop_nulls(["service_name", "start_time"]).unique(["trace_id", "span_id"])
    parents = spans.select("trace_id", parent_span="span_id", caller="service_name")
    entries = spans.join(parents, on=["trace_id", "parent_span"], how="left").filter(
        pl.col("service_name").ne_missing(pl.col("caller"))
    )
    let_down = entries.filter("has_error").select("trace_id", service_name="caller", excused=True).unique()
    return entries.join(let_down, on=["trace_id", "service_name"], how="left").select(
        at="start_time",
        service="service_name",
        seconds=pl.col("duration") / 1e6,
        failed="has_error",
        own_fault=pl.col("has_error") & pl.col("excused").is_null(),
    )


def snapshots(metrics: pl.DataFrame, spans: pl.DataFrame, tenant: str) -> Iterator[Snapshot]:
    """Demand is in cores, since spans are a sample of the requests and do not count them."""
    step = (pl.col("at") / STEP).ceil() * STEP
    pods = pod_usage(metrics).with_columns(step).unique(["at", "pod"], keep="last").sort("pod")
    sizes = pods.group_by("at", "service").agg(
        "pod",
        "node",
        pl.col("cpu").mean(),
        pl.col("memory", "memory_limit", "cpu_request").max(),
        doubted=pl.col("cpu").has_nulls(),
    )
    calls = call_outcomes(spans).group_by(step, "service")
    outcomes = calls.agg(served_share=1 - pl.col("failed").mean(), latency=pl.col("seconds").quantile(0.95))
    rows = sizes.join(outcomes, on=["at", "service"], how="full", coalesce=True).sort("at", "service")
    world, before = World(), set[str]()
    world.put(Tenant(name=tenant, tenant=tenant))
    for at, group in groupby(rows.iter_rows(named=True), itemgetter("at")):
        present = {row["service"]: _service(row, tenant) for row in group}
        for service in present.values():
            world.put(service)
        for name in before - present.keys():
            world.remove(Kind.SERVICE, name)
        before = set(present)
        yield world.snapshot(at)


def _service(row: dict[str, Any], tenant: str) -> Service:
    pods = tuple(
        Replica(name=pod, node=node) for pod, node in zip(row["pod"] or (), row["node"] or (), strict=True)
    )
    usage = Usage(
        at=row["at"],
        demand=None if row["cpu"] is None else row["cpu"] * len(pods),
        doubted=bool(row["doubted"]),
        **{name: row[name] for name in ("served_share", "latency", "cpu", "memory")},
    )
    return Service(
        name=row["service"],
        tenant=tenant,
        replicas=len(pods),
        ready=len(pods),
        pods=pods,
        unit="cores",
        pod_capacity=FULL_POD * (row["cpu_request"] or 1.0),
        cpu=row["cpu_request"] or 0.0,
        memory_limit=row["memory_limit"],
        usage=usage,
    )
