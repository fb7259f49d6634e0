"""Generated files for the commands that read them."""

import json
from pathlib import Path

import numpy as np
import polars as pl

START, PART = 1_767_571_200, 500_000


def write_ledger(path: Path, rows: int) -> int:
    """Returns how many of its requests are good."""
    random, good = np.random.default_rng(0), 0
    with path.open("wb") as file:
        for first in range(0, rows, PART):
            number = np.arange(first, min(rows, first + PART))
            offered = 1000 * START + 5 * number
            took = random.lognormal(5, 0.7, len(number)).astype(np.int64)
            status = random.choice([200, 429, 500, 0], len(number), p=[0.97, 0.01, 0.01, 0.01])
            good += int(((status == 200) & (took <= 500)).sum())
            part = pl.DataFrame({"n": number, "at": offered, "end": offered + took, "status": status})
            ended = pl.col("status") > 0
            part.select(
                request_id=pl.format("req-{}", "n"),
                tenant=pl.format("tenant-{}", pl.col("n") % 50),
                offered_at=pl.from_epoch("at", "ms"),
                finished_at=pl.when(ended).then(pl.from_epoch("end", "ms")),
                status=pl.when(ended).then("status"),
            ).write_csv(file, include_header=not first, datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")
    return good


def write_batch_tasks(path: Path, rows: int) -> Path:
    """In the layout of Alibaba's 2018 trace: each job is a chain of four tasks."""
    random, row = np.random.default_rng(0), np.arange(rows)
    start = 1000 + 10 * (row // 4) + 60 * (row % 4)
    tasks = {
        "task": np.array(["M1", "R2_1", "R3_2", "R4_3"])[row % 4],
        "instances": random.integers(1, 5, rows),
        "job": "j_" + pl.Series(row // 4).cast(pl.String),
        "type": 1,
        "status": "Terminated",
        "start": start,
        "end": start + random.integers(10, 60, rows),
        "cpu": 100,
        "memory": 0.3,
    }
    pl.DataFrame(tasks).write_csv(path, include_header=False)
    return path


def write_pod_metrics(path: Path, rows: int) -> Path:
    """As AIOpsLab exports them: the CPU counters of 25 services, every 15 s."""
    row = np.arange(rows)
    metrics = {
        "timestamp": START + 15 * (row // 25),
        "cmdb_id": "node-1.cluster.local.shop" + pl.Series(row % 25).cast(pl.String) + "-675d59944c-l29gl",
        "kpi_name": "container_cpu_usage_seconds_total",
        "value": np.random.default_rng(0).uniform(1, 5, (rows // 25, 25)).cumsum(axis=0).ravel(),
    }
    pl.DataFrame(metrics).write_csv(path)
    return path


def write_assessment(path: Path, findings: int) -> Path:
    found = [{"service": f"service-{number}", "good_share": 0.99} for number in range(findings)]
    path.write_text(json.dumps({"origin": "A load test", "verdict": "accepted", "findings": found}))
    return path
