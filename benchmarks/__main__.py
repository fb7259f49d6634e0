"""Runs benchmarks one after another: those behind docs/performance.md, or those named.

A name may have an argument: `commands:replays` runs `python -m benchmarks.commands replays`.
"""

import subprocess
import sys

TIMED = (
    "commands live pages servers dashboard cluster forecasting failover cycle_cost simulated_day "
    "experiment_workers import_log environments soak"
)
failed = []
for name in sys.argv[1:] or TIMED.split():
    print(f"\n== {name}", flush=True)
    if subprocess.call([sys.executable, "-m", *f"benchmarks.{name}".split(":")]):
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
