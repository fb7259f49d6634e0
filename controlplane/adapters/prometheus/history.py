"""A replay's input from Prometheus: the load and, for a workload, what its pods could do and how many ran."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from controlplane.adapters.prometheus import workloads
from controlplane.adapters.prometheus.capacity import Fit, fit_capacity
from controlplane.adapters.prometheus.client import Credentials, Prometheus, split_url
from controlplane.adapters.prometheus.window import Window, without_strings
from controlplane.adapters.prometheus.workloads import Workload
from controlplane.adapters.tables.clock import moment
from controlplane.adapters.tables.source import shown
from controlplane.adapters.tables.table import listed
from controlplane.adapters.traces import meaning
from controlplane.adapters.traces.grid import Grid
from controlplane.adapters.traces.series import as_trace
from controlplane.contracts.durations import HOUR, MINUTE, format_duration, parse_duration
from controlplane.contracts.entities import FULL_POD
from controlplane.contracts.errors import InputError
from controlplane.contracts.history import MEASURED, USUAL_STARTUP, HistorySettings
from controlplane.contracts.replay import ReplaySettings
from controlplane.contracts.trace import Series, Trace

TIMEOUT = 150  # a little above the server's own


@dataclass(frozen=True)
class History:
    trace: Trace
    settings: ReplaySettings
    pod_cores: float | None = None


@contextmanager
def open_window(settings: HistorySettings, *, own_address: bool) -> Iterator[Window]:
    """The environment's credentials go to an address that its owner typed, or set as PROMETHEUS_URL."""
    url, _ = split_url(settings.prometheus or "")
    trusted = own_address or url == os.environ.get("PROMETHEUS_URL", "").rstrip("/")
    step = parse_duration(settings.step)
    steps = int(parse_duration(settings.since) // step)
    end = settings.end(now=time.time() // step * step)
    with Prometheus(url, Credentials.from_environment() if trusted else None, timeout=TIMEOUT) as server:
        yield Window(server, end - steps * step, steps, step)


def namespace_workloads(window: Window, namespace: str) -> dict[str, Workload]:
    if found := workloads.find_workloads(window, namespace):
        return found
    raise InputError(
        f"Prometheus has no Deployment or StatefulSet in the namespace {namespace} {_period(window)}; "
        "check the name, and that kube-state-metrics is scraped"
    )


def read_history(window: Window, settings: HistorySettings, workload: str | None) -> History:
    if not workload:
        load, notes = _queried_load(window, settings.query or "")
        return History(_trace(window, "prometheus", load, notes), settings.resolved())
    namespace, _, name = workload.partition("/")
    found = namespace_workloads(window, namespace)
    if name not in found:
        raise InputError(f"Prometheus has no workload {workload}; the namespace has {listed(list(found))}")
    return workload_history(window, settings, found[name])


def workload_history(window: Window, settings: HistorySettings, workload: Workload) -> History:
    window = replace(window, warnings=dict(window.warnings))  # its own warnings say nothing of the others
    replicas = workloads.replicas(window, workload)
    cores = workloads.cpu_setting(window, workload, "requests")
    load, notes = _requests(window, settings, workload)
    pod_rps = None
    if settings.pod_rps is None:
        cpu = workloads.cpu_used(window, workload)
        if cpu is None or cores is None:
            lacking = "CPU usage from cAdvisor" if cpu is None else "CPU request"
            raise InputError(
                f"{workload} has no {lacking}, so its capacity is unknown; replay it with --pod-rps"
            )
        limit = workloads.cpu_setting(window, workload, "limits")
        fit = None if load is None else fit_capacity(load, cpu, replicas, cores, limit)
        if fit and fit.usable:
            pod_rps, notes = fit.pod_rps, notes + _fit_notes(fit, cores)
        else:
            why = "it has none of the usual request counters" if load is None else _why_unusable(fit)
            if settings.query:
                raise InputError(f"the pod capacity of {workload} cannot be estimated: {why}; give --pod-rps")
            load, pod_rps, notes = 1000 * cpu, 1000 * FULL_POD * cores, _cpu_notes(why, cores)
    if load is None:
        raise InputError(f"{workload} has none of the usual request counters, so --pod-rps needs --query")
    startup = _startup(window, workload, notes) if settings.startup == MEASURED else None
    trace = _trace(window, str(workload), load, notes)
    first = round((trace.start - window.start) / window.step)
    trace = replace(trace, replicas=replicas[first : first + len(trace.rates)])
    return History(trace, settings.resolved(pod_rps, startup), cores)


def _requests(
    window: Window, settings: HistorySettings, workload: Workload
) -> tuple[Series | None, list[str]]:
    if settings.query:
        return _queried_load(window, workload.fill(settings.query), settings.query)
    if usual := workloads.request_query(window, workload):
        metric, query = usual
        return _queried_load(window, query, f"the rate of {metric} over its pods")
    return None, []


def _queried_load(window: Window, query: str, called: str = "") -> tuple[Series, list[str]]:
    answer, bare = window.ranged(query), without_strings(query)
    if not answer.series:
        warned = f", and Prometheus warned {shown(answer.warnings[0], 200)}" if answer.warnings else ""
        raise InputError(f"the answer is empty: the query matches no series {_period(window)}{warned}")
    if len(answer.series) > 1:
        names = listed([one.name for one in answer.series], 3)
        raise InputError(f"the query gives {len(answer.series):,} series ({names}); wrap it in sum(...)")
    load = window.on_steps(answer)
    if np.isnan(load).all():
        raise InputError("every value of the answer is NaN or infinite, as after a division by zero")
    if np.nanmin(load) < 0:
        raise InputError(f"the query gives negative values ({np.nanmin(load):g}), so it is no request rate")
    if not re.search(r"rate|increase|/", bare) and (re.search(r"_total\b", bare) or meaning.only_grows(load)):
        raise InputError("the query gives a counter, not requests a second; use sum(rate(COUNTER[2m]))")
    if re.search(r"(increase|delta) ?\(", bare) and "/" not in bare:
        raise InputError("increase() gives requests in a range, not in a second; use rate()")
    notes = [f"Query: {called or query}", "Unit: requests a second"]
    if not meaning.could_be_load(bare):
        notes.append("Doubtful: by its name, the query measures something other than requests")
    if spoiled := np.isnan(answer.series[0].values).sum():
        notes.append(f"NaN: {spoiled:,} values are NaN or infinite, and count as gaps")
    longest = max(map(parse_duration, re.findall(r"\[((?:\d{1,9}(?:ms|[smhdw]))+)", bare)), default=0)
    if longest > max(2 * MINUTE, window.step):
        notes.append(f"Too coarse: an average over {format_duration(longest)} hides shorter spikes")
    return load, notes


def _trace(window: Window, name: str, load: Series, notes: list[str]) -> Trace:
    warned = [f"Partial: Prometheus warned {shown(text, 200)}" for text in list(window.warnings)[:5]]
    source = f"Source: Prometheus at {window.server.url}"
    trace = as_trace(name, Grid(window.start, window.step, load), [source, *notes, *warned])
    if trace.duration < 0.98 * (asked := window.end - window.start):
        short = f"Partial: only {format_duration(trace.duration)} of the {format_duration(asked)} has data"
        return replace(trace, notes=(*trace.notes, short))
    return trace


def _fit_notes(fit: Fit, cores: float) -> list[str]:
    notes = [
        f"Capacity: a pod serves {fit.pod_rps:.4g} requests a second at {FULL_POD:.0%} of its {cores:g} CPU "
        f"request ({fit.request_cost * 1000:.3g} ms of CPU a request, {fit.idle_cost:.3f} cores when idle)",
        f"Fit: load and pods explain {fit.explained:.0%} of the variation in CPU over {fit.points:,} points; "
        f"the typical error is {fit.typical_error:.1%}, and the capacity's margin ±{fit.margin:.1%}",
    ]
    if fit.busiest < 0.5:
        notes.append(
            f"Doubtful: no pod was seen above {fit.busiest:.0%} of its estimated capacity; "
            "confirm that by a load test"
        )
    return notes


def _why_unusable(fit: Fit | None) -> str:
    if fit is None:
        return "load, CPU and replicas overlap too little"
    if fit.pod_rps <= 0:
        return f"an idle pod already uses {FULL_POD:.0%} of its CPU request"
    return "its CPU does not follow its requests closely enough, or they hardly vary"


def _cpu_notes(why: str, cores: float) -> list[str]:
    return [
        f"Doubtful: CPU stands in for the load, because {why}. It hides what saturated pods could not serve",
        "Unit: millicores, so a 'request' is a millisecond of CPU",
        f"Capacity: a pod is full at {FULL_POD:.0%} of its {cores:g} CPU request",
    ]


def _startup(window: Window, workload: Workload, notes: list[str]) -> float | None:
    times = workloads.startup_times(window, workload)
    if not len(times):
        notes.append(f"Start-up: no pod was seen to start, so {USUAL_STARTUP} is assumed (--startup)")
        return None
    low, median, high = np.quantile(times, [0.1, 0.5, 0.9])
    notes.append(
        f"Start-up: {median:.0f} s, the median of {len(times)} pods (most took {low:.0f} to {high:.0f} s)"
    )
    return min(float(median), HOUR)


def _period(window: Window) -> str:
    return f"from {moment(window.start)} to {moment(window.end)} UTC"
