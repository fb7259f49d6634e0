"""Runs benchmarks one after another: those behind docs/performance.md, or those named."""

import subprocess
import sys

TIMED = (
    "commands cluster forecasting failover cycle_cost simulated_day dashboard ledger experiment_workers "
    "import_log environments soak"
)
failed = []
for name in sys.argv[1:] or TIMED.split():
    print(f"\n== {name}", flush=True)
    if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]):
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
