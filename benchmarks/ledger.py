"""Time and memory of `evaluate` on a generated ledger, at a tenth of the size and in full.

python -m benchmarks.ledger [ROWS]
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from tests.support.product import Product

PART = 500_000


def generate(path: Path, rows: int) -> int:
    """Returns how many of its requests are good."""
    random, good = np.random.default_rng(0), 0
    with path.open("wb") as file:
        for first in range(0, rows, PART):
            number = np.arange(first, min(rows, first + PART))
            offered = 1_767_571_200_000 + 5 * number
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


def main() -> None:
    most = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    spawn = multiprocessing.get_context("spawn")  # a child's peak memory starts at its parent's
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as apart:
        product, path = Product(Path(folder, "home")), Path(folder, "ledger.csv")
        product.run("experiment", "list")  # the first command makes the database
        for rows in (most // 10, most):
            good = apart.submit(generate, path, rows).result()
            command = product.command("evaluate", path, "--latency-slo", "500ms", "--json")
            began = time.monotonic()
            with subprocess.Popen(command, env=product.env, stdout=subprocess.PIPE) as process:
                result = json.load(process.stdout)
                usage = os.wait4(process.pid, 0)[2]
            if (result["offered"], result["good"]) != (rows, good):
                sys.exit(f"expected {good:,} good of {rows:,}, and got {result['good']:,}")
            print(
                f"{rows:>11,} rows, {path.stat().st_size / 1e6:4.0f} MB: {time.monotonic() - began:5.1f} s, "
                f"{usage.ru_utime + usage.ru_stime:5.1f} CPU-s, peak memory {usage.ru_maxrss / 1024:.0f} MiB"
            )


if __name__ == "__main__":
    main()
