"""AIOpsLab's files as evidence: what each result file claims, and what the telemetry shows."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl

from controlplane.adapters.aiopslab import telemetry
from controlplane.adapters.aiopslab.exports import METRIC_COLUMNS, SPAN_COLUMNS, read_export
from controlplane.adapters.aiopslab.sessions import read_session, succeeded
from controlplane.adapters.tables import Source, open_table
from controlplane.contracts.errors import InputError
from controlplane.contracts.guards import Guards
from controlplane.contracts.hints import NO_HINTS, TraceHints
from controlplane.contracts.proposals import Advice
from controlplane.contracts.snapshot import Snapshot
from controlplane.policy.roles.diagnosis import Diagnosis
from controlplane.policy.situation import Situation


class Evidence(NamedTuple):
    name: str
    verdict: str
    summary: str
    body: dict[str, Any]


def read_evidence(paths: Sequence[Path], hints: TraceHints = NO_HINTS) -> list[Evidence]:
    """One for each result file, and one for all the telemetry together."""
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    found = [_of_session(file) for file in files if file.suffix.lower() == ".json"]
    if tables := [Source(file, hints) for file in files if file.suffix.lower() != ".json"]:
        spans = [table for table in tables if open_table(table, SPAN_COLUMNS).find("span_id")]
        metrics = read_export([table for table in tables if table not in spans], METRIC_COLUMNS)
        found.append(_of_telemetry(paths[0].name, metrics, read_export(spans, SPAN_COLUMNS)))
    return found


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(file for name in ("kpi_*.csv", "traces_*.csv", "*.json") for file in path.rglob(name)):
        return files
    raise InputError(f"{path} has no kpi_*.csv, traces_*.csv or result file")


def _of_session(path: Path) -> Evidence:
    session = read_session(path)
    verdict = {True: "solved", False: "unsolved", None: "unavailable"}[succeeded(session.results)]
    summary = f"By its own record, {session.agent or 'an agent'} left {session.problem_id} {verdict}."
    if verdict == "unavailable":
        summary = f"The file does not say whether {session.problem_id} was solved."
    return Evidence(session.problem_id, verdict, summary, msgspec.to_builtins(session))


def _of_telemetry(name: str, metrics: pl.DataFrame, spans: pl.DataFrame) -> Evidence:
    pods = telemetry.pod_usage(metrics).group_by("service")
    sizes = pods.agg(
        pods=pl.col("pod").n_unique(), mean_cpu=pl.col("cpu").mean(), peak_memory=pl.col("memory").max()
    )
    calls = telemetry.call_outcomes(spans).group_by("service")
    outcomes = calls.agg(pl.len().alias("calls"), pl.col("failed", "own_fault").sum())
    services = sizes.join(outcomes, on="service", how="full", coalesce=True).sort("service")
    if services.is_empty():
        raise InputError("the exports have no rows")
    hypotheses = dict(_hypotheses(telemetry.snapshots(metrics, spans, "imported")))
    sentences = [f"Telemetry of {services.height} service(s)."]
    if sources := services.filter(pl.col("own_fault") > 0)["service"].to_list():
        sentences.append(f"Errors begin in {', '.join(sources)}.")
    sentences += [f"{service}: {reason}" for service, reason in hypotheses.items()]
    return Evidence(
        name, "", " ".join(sentences), {"services": services.to_dicts(), "hypotheses": hypotheses}
    )


def _hypotheses(snapshots: Iterable[Snapshot]) -> Iterator[tuple[str, str]]:
    diagnosis = Diagnosis()
    for snapshot in snapshots:
        situation = Situation(snapshot, Guards())
        for service in snapshot.services:
            yield from (
                (service, one.reason)
                for one in diagnosis.consider(situation, service)
                if isinstance(one, Advice)
            )
