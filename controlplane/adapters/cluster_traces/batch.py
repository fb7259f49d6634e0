"""Recorded batch work: Google's tasks as requests, and Alibaba's jobs as DAGs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np
import polars as pl

from controlplane.adapters.cluster_traces.layouts import ALIBABA_TASKS, GOOGLE_EVENTS, Layout
from controlplane.adapters.cluster_traces.rows import read_rows
from controlplane.adapters.tables import Table
from controlplane.contracts.dags import broken_dependency
from controlplane.contracts.durations import DAY, MINUTE
from controlplane.simulation.scenario import DagSpec, RequestSpec, TaskSpec

_SUBMIT, _SCHEDULE, _FIRST_ENDING, _LAST_ENDING = 0, 1, 2, 6  # evicted, failed, finished, killed or lost
_TENANTS = 7
_LONGEST = 60 * DAY  # both traces are shorter; Google writes 2^63 for "after the end"
_TASK_NAME = re.compile(r"[A-Z](\d{1,9})((?:_\d{1,9})*)_?(?:_STG\d+)?", re.IGNORECASE)
SLACK = 5 * MINUTE
DEADLINES = "Assumed: the trace has no deadlines, so each is twice the run time plus 5 min"


@dataclass(frozen=True)
class Work:
    requests: tuple[RequestSpec, ...] = ()
    dags: tuple[DagSpec, ...] = ()
    peak_cores: float = 0.0  # had everything run as recorded


def google_requests(table: Table, most: int) -> Work:
    """Each submission that was scheduled becomes a request, which runs for as long as it really did."""
    layout = GOOGLE_EVENTS
    events = read_rows(table, layout, ("time", "job", "index", "event", "cpu", "memory"), ["user"])
    time, event = pl.col("time"), pl.col("event")
    events = (
        events.with_columns(time / 1e6).filter(time.is_between(0, _LONGEST)).sort("time", maintain_order=True)
    )
    attempts = (
        events.with_columns(attempt=(event == _SUBMIT).cum_sum().over("job", "index"))
        .group_by("job", "index", "attempt", maintain_order=True)
        .agg(
            pl.col("user", "cpu", "memory").first(),
            at=time.filter(event == _SUBMIT).first(),
            start=time.filter(event == _SCHEDULE).first(),
            end=time.filter(event.is_between(_FIRST_ENDING, _LAST_ENDING)).first(),
        )
    )
    sized = pl.col("cpu").is_between(0, 1) & pl.col("memory").is_between(0, 1)
    whole = attempts.drop_nulls(["job", "index", "at", "start", "user"]).filter(sized)
    _note_choice(
        table, whole.height, attempts.height, "task runs", "were submitted and scheduled within the file"
    )
    chosen = whole.sort("at", maintain_order=True).head(most)  # the earliest are likeliest to end in the file
    if chosen.height < whole.height:
        table.note(f"Kept: the first {most:,} (--jobs)")
    if unfinished := chosen["end"].null_count():
        table.note(f"Assumed: {unfinished:,} tasks that outlast the file stop at its end")
    end = pl.col("end").fill_null(events["time"].max())
    chosen = chosen.with_columns(
        duration=(end - pl.col("start")).clip(1).round(1),
        cpu=(pl.col("cpu") * layout.cores).clip(0.01).round(3),
    )
    users = chosen["user"].value_counts().sort("count", "user", descending=True)["user"].head(_TENANTS)
    tenants = {user: f"user-{rank}" for rank, user in enumerate(users, 1)}
    first = chosen["at"][0]
    requests = tuple(
        RequestSpec(
            name=f"task-{row['job']:.0f}-{row['index']:.0f}-{row['attempt']}",
            tenant=tenants.get(row["user"], "other-users"),
            at=round(row["at"] - first, 1),
            cpu=row["cpu"],
            memory=_bytes(row["memory"], layout),
            duration=row["duration"],
            deadline=2 * row["duration"] + SLACK,
        )
        for row in chosen.iter_rows(named=True)
    )
    return Work(requests=requests, peak_cores=_peak([(one.at, one.duration, one.cpu) for one in requests]))


def alibaba_dags(table: Table, most: int) -> Work:
    """A task's name gives its place in its job: R5_2_3 is task 5, which waits for tasks 2 and 3."""
    layout = ALIBABA_TASKS
    tasks = read_rows(
        table, layout, ("instances", "start", "end", "cpu", "memory"), ("task", "job", "status")
    )
    sound = pl.all_horizontal(
        pl.col("task").is_not_null(),
        pl.col("status").str.to_lowercase().str.starts_with("terminated"),
        pl.col("start") > 0,
        pl.col("end").is_between(pl.col("start"), _LONGEST),
        pl.col("instances") >= 1,
        pl.col("cpu").is_between(1, 100 * layout.cores),
        pl.col("memory").is_between(0, 100),
    )
    jobs = (
        tasks.group_by("job")
        .agg(at=pl.col("start").min(), sound=sound.fill_null(False).all())
        .drop_nulls("job")
    )
    finished = jobs.filter("sound").sort("job")
    _note_choice(table, finished.height, jobs.height, "jobs", "ran to their end with every figure recorded")
    chosen = _busiest(finished, most, table)
    # One pod stands for all instances of a task, and must leave room on its node.
    fitting = pl.min_horizontal(25 * layout.cores // pl.col("cpu"), 25 // pl.col("memory").clip(0.01)).clip(1)
    tasks = tasks.join(chosen, on="job").with_columns(kept=pl.min_horizontal("instances", fitting))
    if shrunk := (tasks["kept"] < tasks["instances"]).sum():
        table.note(f"Assumed: a task is one pod of a quarter machine at most, which shrinks {shrunk:,} tasks")
    first, dags, runs = chosen["at"][0], [], []
    for _, job in tasks.sort("at", "job", "task").group_by("job", maintain_order=True):
        if specs := _task_specs(job, layout):
            at, length = job["at"][0], float(np.max(job["end"].to_numpy()) - job["at"][0])
            dags.append(
                DagSpec(
                    name=re.sub(r"\W", "_", job["job"][0]),
                    tenant="batch",
                    at=at - first,
                    deadline=2 * max(length, _longest_chain(specs)) + SLACK,
                    concurrency=len(specs),
                    tasks=specs,
                )
            )
            runs += [
                (start, spec.duration, spec.cpu) for start, spec in zip(job["start"], specs, strict=True)
            ]
    _note_choice(table, len(dags), chosen.height, "chosen jobs", "have a whole DAG")
    return Work(dags=tuple(dags), peak_cores=_peak(runs))


def _task_specs(job: pl.DataFrame, layout: Layout) -> tuple[TaskSpec, ...]:
    """Empty if a task waits for one that is missing, or for itself."""
    specs = []
    for index, row in enumerate(job.iter_rows(named=True)):
        placed = _TASK_NAME.fullmatch(row["task"])
        specs.append(
            TaskSpec(
                name=f"t{placed[1]}" if placed else f"alone-{index + 1}",
                after=tuple(f"t{n}" for n in dict.fromkeys(placed[2].split("_")[1:])) if placed else (),
                cpu=round(row["kept"] * row["cpu"] / 100, 3),
                memory=_bytes(row["kept"] * row["memory"] / 100, layout),
                duration=max(row["end"] - row["start"], 1),
            )
        )
    return () if broken_dependency(specs) else tuple(specs)


def _longest_chain(specs: Sequence[TaskSpec]) -> float:
    """This can exceed the job's recorded span: real tasks started before those they wait for had ended."""
    durations, graph = {spec.name: spec.duration for spec in specs}, {spec.name: spec.after for spec in specs}
    ends: dict[str, float] = {}
    for name in TopologicalSorter(graph).static_order():
        ends[name] = durations[name] + max((ends[earlier] for earlier in graph[name]), default=0)
    return max(ends.values())


def _bytes(share: float, layout: Layout) -> float:
    return float(round(share * layout.gibibytes * 1024) * 2**20)


def _note_choice(table: Table, kept: int, seen: int, what: str, which: str) -> None:
    if not kept:
        raise table.source.error(f"none of the {seen:,} {what} {which}: too little for a scenario")
    if kept < seen:
        table.note(f"Kept: the {kept:,} of {seen:,} {what} that {which}")


def _busiest(arrivals: pl.DataFrame, most: int, table: Table) -> pl.DataFrame:
    """The run of `most` arrivals that came in the shortest time."""
    arrivals = arrivals.sort("at", maintain_order=True)
    if arrivals.height <= most:
        return arrivals
    times = arrivals["at"].to_numpy()
    table.note(f"Kept: the {most:,} in a row that arrived closest together (--jobs)")
    return arrivals.slice(int(np.argmin(times[most - 1 :] - times[: len(times) - most + 1])), most)


def _peak(runs: Sequence[tuple[float, float, float]]) -> float:
    starts, durations, cores = np.array(runs).T
    order = np.argsort(np.r_[starts + durations, starts], kind="stable")
    return float(np.cumsum(np.r_[-cores, cores][order]).max())
