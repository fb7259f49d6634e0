"""Memory and storage of a long run: `python -m benchmarks.soak [MINUTES] [SERVICES]`.

The controller, the durable journal and the recorder are the live loop's. The cluster is simulated, so that
time runs as fast as the controller can follow.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.simulated_day import busy_cluster
from controlplane.config.startup import open_database
from controlplane.contracts.durations import DAY
from controlplane.execution.controller import Controller
from controlplane.policy.roles import specialists
from controlplane.simulation.scenario import START
from controlplane.simulation.simulator import Simulator
lazy from controlplane.contracts.options.simulate import Options
lazy from controlplane.records import runs
lazy from controlplane.records.journal import DurableStore
lazy from controlplane.records.recorder import RunRecorder


def soak(minutes: float, services: int, home: Path) -> None:
    run = runs.claim(runs.create_run(Options(scenario="eight-roles"), "soak", foreground=True).pk)
    simulator, recorder = Simulator(busy_cluster(services, 14 * DAY)), RunRecorder(run)
    store = DurableStore("soak", run)
    controller = Controller(simulator, specialists(), may_write=True, store=store, recorders=[recorder])
    began, reports = time.monotonic(), 10
    for report in range(1, reports + 1):
        while time.monotonic() - began < 60 * minutes * report / reports and not simulator.finished:
            controller.tick()
            simulator.advance()
        days, memory = (simulator.now - START) / DAY, psutil.Process().memory_info().rss / 2**20
        writes = controller.selected.total()
        ran = (time.monotonic() - began) / 60
        print(f"{ran:4.1f} min {days:5.2f} days {writes:8,} writes {memory:5.0f} MB", flush=True)
    recorder.flush()
    stored = (home / "records.sqlite3").stat().st_size
    each = services * days
    print(f"Storage: {stored / 1e6 / each:.2f} MB a service and day, at {writes / each:.0f} writes")


def main() -> None:
    minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 20
    services = int(sys.argv[2]) if len(sys.argv) > 2 else 200
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("DATABASE_URL", None)
        os.environ["CLOUD_ORCHESTRATOR_HOME"] = home
        open_database()
        soak(minutes, services, Path(home))


if __name__ == "__main__":
    main()
