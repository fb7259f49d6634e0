"""Live signals from Prometheus. Each is one query for all workloads, however many there are."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from controlplane.adapters.prometheus.client import Prometheus, quote
from controlplane.adapters.prometheus.workloads import CPU, REQUEST_COUNTERS
from controlplane.contracts.durations import DAY, MINUTE
from controlplane.contracts.samples import Sample, Use
from controlplane.contracts.trace import Trace

Key = tuple[str, str]  # namespace, name
WORKLOAD_LABELS = ("deployment", "workload", "app", "service")
POD_NAME = "(.+)-[bcdfghjklmnpqrstvwxz2456789]{5,10}-[a-z0-9]{5}"  # as a ReplicaSet makes it
STATUS_LABELS = ("code", "status", "response_code", "http_response_status_code")
WINDOWS, CPU_WINDOW = ("1m", "3m"), 120
HISTORY = 14 * DAY
HISTORY_POINTS = 4_000_000  # of all workloads together; past this, the step widens
POINTS_A_QUERY = 300_000


class Queries(NamedTuple):
    requests: str
    errors: str
    latency: str
    sampled_at: str  # the time of the newest sample behind `requests`; empty where we cannot ask for it
    cpu: str  # by workload, for history
    pod_cpu: str  # by container, for a cluster that has no metrics API
    pod_memory: str


def queries(namespace: str | None, requests: str = "", errors: str = "", latency: str = "") -> Queries:
    """The user's own, and the usual metric names for the rest."""
    scope = f"namespace={quote(namespace)}" if namespace else 'namespace!=""'
    containers = f'{scope},container!="",container!="POD"'  # without the series that total a pod

    def total(series: str, also: str = "", add: str = "sum") -> str:
        # Where two jobs scrape the same pods, one of them counts.
        named = f'label_replace({series}, "deployment", "$1", "pod", "{POD_NAME}")'
        return f"max by (namespace, deployment{also}) ({add} by (namespace, deployment, job{also}) ({named}))"

    def first_found(of: Callable[[str, str], str], names: Mapping[str, str]) -> str:
        """Each workload gets the first metric that it has. The longer window is for slow scrapes."""
        return " or ".join(
            of(f"{name}{{{scope}{extra}", window) for name, extra in names.items() for window in WINDOWS
        )

    def offered(selector: str, window: str) -> str:
        return total(f"rate({selector}}}[{window}])")

    def failed(selector: str, window: str) -> str:
        # Zero only where statuses are recorded at all.
        either = 'rate({0},{1}=~"5.."}}[{2}]) or 0 * rate({0},{1}!=""}}[{2}])'
        return total(" or ".join(either.format(selector, label, window) for label in STATUS_LABELS))

    def slow(selector: str, window: str) -> str:
        return f"histogram_quantile(0.99, {total(f'rate({selector}}}[{window}])', ', le')})"

    histograms = {
        name.replace("_count", "_bucket"): "" for name in REQUEST_COUNTERS if name.endswith("_count")
    }
    stamps = (
        total(f"timestamp({name}{{{scope}{extra}}})", add="max") for name, extra in REQUEST_COUNTERS.items()
    )
    by_container = "max by (namespace, pod, container) "
    cpu = f"{by_container}(rate({CPU}{{{containers}}}[{CPU_WINDOW}s]))"
    return Queries(
        requests=requests or first_found(offered, REQUEST_COUNTERS),
        # A share made of the user's requests and our errors might compare different things.
        errors=errors or ("" if requests else first_found(failed, REQUEST_COUNTERS)),
        latency=latency or first_found(slow, histograms),
        sampled_at="" if requests else " or ".join(stamps),
        cpu=total(cpu),
        pod_cpu=cpu,
        pod_memory=f"{by_container}(container_memory_working_set_bytes{{{containers}}})",
    )


class Reading(NamedTuple):
    values: dict[Key, float]
    warned: set[Key]  # their value may be too low
    unplaced: int  # series whose labels name no workload


def workload_of(labels: Mapping[str, str], namespace: str | None) -> Key | None:
    name = next((labels[label] for label in WORKLOAD_LABELS if label in labels), None)
    if name is None and (pod := re.fullmatch(POD_NAME, labels.get("pod", ""))):
        name = pod[1]
    home = labels.get("namespace", namespace)
    return (home, name) if home and name else None


def read(
    prometheus: Prometheus,
    query: str,
    namespace: str | None,
    at: float,
    join: Callable[[Iterable[float]], float],
) -> Reading:
    """A workload with no finite value is left out: it is missing, and not zero."""
    answer = prometheus.query(query, at)
    found: dict[Key | None, list[float]] = defaultdict(list)
    for series in answer.series:
        found[workload_of(series.labels, namespace)].append(series.last)
    reading = Reading({}, set(), len(found.pop(None, ())))
    for key, values in found.items():
        if key and (usable := [value for value in values if value >= 0]):  # which NaN is not
            reading.values[key] = join(usable)
            if answer.warnings or len(usable) < len(values):
                reading.warned.add(key)
    return reading


def pod_samples(prometheus: Prometheus, asked: Queries, now: float) -> dict[Key, Sample]:
    def by_container(query: str) -> tuple[dict[tuple[str, ...], float], bool]:
        answer = prometheus.query(query, now)
        names = ("namespace", "pod", "container")
        usable = (one for one in answer.series if one.last >= 0)
        return {tuple(one.labels.get(name, "") for name in names): one.last for one in usable}, bool(
            answer.warnings
        )

    (cpu, warned), (memory, _) = by_container(asked.pod_cpu), by_container(asked.pod_memory)
    samples: dict[Key, Sample] = {}
    for (namespace, pod, container), cores in cpu.items():
        sample = samples.setdefault((namespace, pod), Sample(scrape_time(now), 0.0, {}, warned))
        sample.containers[container] = Use(cores, memory.get((namespace, pod, container)))
    return samples


def scrape_time(now: float) -> float:
    """For an answer that does not say when it was sampled, so that asking again is not a new measurement."""
    return now - now % 30


def history(
    prometheus: Prometheus, query: str, namespace: str | None, workloads: set[Key], end: float
) -> dict[Key, Trace]:
    step = MINUTE * min(5, math.ceil(len(workloads) * HISTORY / MINUTE / HISTORY_POINTS) or 1)
    points, end = HISTORY // step, end - end % step
    start = end - points * step
    batch = max(12, POINTS_A_QUERY // max(1, len(workloads)))
    # Rows of one array: the system takes a large block back once it is freed, but not many small ones.
    rates = dict(zip(workloads, np.full((len(workloads), points), np.nan), strict=True))
    for first in range(0, points, batch):
        last = min(first + batch, points)
        # A rate belongs to the step that ends at its time.
        answer = prometheus.query_range(query, start + (first + 1) * step, start + last * step, step)
        for series in () if answer.warnings else answer.series:
            if (key := workload_of(series.labels, namespace)) in workloads and key:
                usable = series.values >= 0
                at = np.rint((series.times[usable] - start) / step).astype(int) - 1
                rates[key][at] = np.nan_to_num(rates[key][at]) + series.values[usable]
    traces = {}
    for key, values in rates.items():
        if len(known := np.flatnonzero(~np.isnan(values))):
            traces[key] = Trace("/".join(key), start + int(known[0]) * step, step, values[known[0] :])
    return traces
