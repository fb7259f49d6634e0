"""Saved API answers: Prometheus `query_range` and CloudWatch `get-metric-data`."""

import re
from datetime import UTC, datetime

import msgspec
import numpy as np

from controlplane.adapters.prometheus.answers import Envelope
from controlplane.adapters.tables import Source
from controlplane.adapters.tables.clock import LATEST
from controlplane.adapters.tables.source import MB, shown
from controlplane.adapters.tables.table import listed
from controlplane.adapters.traces.grid import Grid
from controlplane.adapters.traces.meaning import choose
from controlplane.adapters.traces.series import Samples, load_from
from controlplane.contracts.errors import InputError

MAX_JSON = 64 * MB
MAX_JSON_POINTS = 2_000_000


class _Metric(msgspec.Struct, rename="pascal"):
    id: str
    timestamps: list[datetime | float]
    values: list[float | None]
    label: str | None = None
    status_code: str | None = None


class _MetricData(msgspec.Struct, rename="pascal"):
    metric_data_results: list[_Metric]
    next_token: str | None = None


def is_json(source: Source) -> bool:
    head = source.opening.lstrip()
    if re.search(r'"(resultType|MetricDataResults)"\s*:', head):
        return True
    return head[:1] in ("{", "[") and head[1:].lstrip()[:1] in ('"', "{", "[", "]", "}", "")


def read_export(source: Source) -> tuple[Grid, list[str]]:
    with source.text() as (stream, _):
        text = stream.read(MAX_JSON + 1)
    if len(text) > MAX_JSON or text.count(",") > 2 * MAX_JSON_POINTS:
        raise InputError(
            f"a JSON file may hold {MAX_JSON // MB} MB and {MAX_JSON_POINTS:,} data points at most"
        )
    cloudwatch = '"MetricDataResults"' in text
    if not cloudwatch and '"resultType"' not in text and '"errorType"' not in text:
        raise InputError(
            "this JSON is not from Prometheus query_range or CloudWatch get-metric-data; use CSV"
        )
    try:
        series, notes = _cloudwatch(text) if cloudwatch else _prometheus(text)
    except InputError:
        raise
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"the JSON cannot be read: {shown(error, 120)}") from None
    if not series:
        raise InputError("the answer is empty: the query matched no data")
    names = choose(list(series), source.hints.series or source.hints.column)
    chosen = [series[name] for name in names]
    if not all(((one.times >= 0) & (one.times <= LATEST)).all() for one in chosen):
        raise InputError("a time is not a date between 1970 and 2200, nor Unix seconds")
    if cloudwatch and len(chosen[0].values) > 20 and all((one.values == 1).all() for one in chosen):
        raise InputError("every value is 1, as CloudWatch gives for the Average of a count; export its Sum")
    grid = load_from(chosen, source.hints.unit, fallback=None if cloudwatch else "per-second")
    return grid, [notes[0], f"Series: {listed(names)}", "Time zone: as written in the file", *notes[1:]]


def _prometheus(text: str) -> tuple[dict[str, Samples], list[str]]:
    envelope = msgspec.json.decode(text, type=Envelope)
    if envelope.status == "error":
        raise InputError(f"this is a refusal by Prometheus, not data: {shown(envelope.error, 200)}")
    series = {one.name: Samples(one.name, one.times, one.values) for one in envelope.answer().series}
    partial = [f"Partial: Prometheus warned {shown(warning, 200)}" for warning in envelope.warnings[:5]]
    return series, ["Format: Prometheus query_range JSON", *partial]


def _cloudwatch(text: str) -> tuple[dict[str, Samples], list[str]]:
    answer = msgspec.json.decode(text, type=_MetricData, strict=False)
    pages: dict[str, list[_Metric]] = {}  # a long answer repeats a metric's id, once for each page
    for metric in answer.metric_data_results:
        if metric.status_code in ("Forbidden", "InternalError"):
            raise InputError(f"CloudWatch refused {shown(metric.id)} with {metric.status_code}")
        if len(metric.timestamps) != len(metric.values):
            raise InputError(f"{shown(metric.id)} does not have as many Timestamps as Values")
        pages.setdefault(metric.id, []).append(metric)
    labelled = {f"{metric[0].label or ''} {{id={key}}}".strip(): metric for key, metric in pages.items()}
    series = {
        name: Samples(
            name,
            np.array([_seconds(time) for page in metric for time in page.timestamps]),
            np.array([value for page in metric for value in page.values], dtype=np.float64),
        )
        for name, metric in labelled.items()
        if any(page.values for page in metric)
    }
    partial = answer.next_token or any(metric[-1].status_code == "PartialData" for metric in pages.values())
    notes = ["Partial: CloudWatch has more pages than this file holds"] if partial else []
    return series, ["Format: CloudWatch get-metric-data JSON", *notes]


def _seconds(time: datetime | float) -> float:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if isinstance(time, datetime) else time
