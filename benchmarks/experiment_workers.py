"""One experiment under one Celery worker, and under two. The time runs from its start to its verdict.

python -m benchmarks.experiment_workers [SEEDS]
"""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack

from controlplane.config.startup import open_database
from controlplane.contracts.options.experiment import Options
from tests.support.product import Product
from tests.support.programs import wait_for


def timed(name: str, seeds: int) -> tuple[float, int]:
    """The seconds that it took, and how many processes ran its trials."""
    from controlplane.models import Run
    from workers.dispatch import start_run

    run = start_run(Options(experiment=name, scenario="eight-roles", seeds=seeds))
    wait_for(lambda: not Run.objects.filter(pk=run.pk, state__in=Run.ACTIVE).exists(), name, 600, every=0.5)
    run.refresh_from_db()
    if run.state != Run.State.FINISHED or run.result["doubts"]:
        sys.exit(f"{name}: {run.error or run.result['summary']}")
    processes = {holder.rpartition(":")[0] for holder in run.children.values_list("holder", flat=True)}
    return (run.finished_at - run.started_at).total_seconds(), len(processes)


def main() -> None:
    seeds, times = int(sys.argv[1]) if len(sys.argv) > 1 else 24, []
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        os.environ["CLOUD_ORCHESTRATOR_HOME"] = home
        product = Product(home)
        product.env = dict(os.environ)  # with DATABASE_URL and REDIS_URL, if they are set
        open_database()
        for workers in (1, 2):
            command = product.command("worker", "--queue", "jobs", "--concurrency", 1)
            worker = stack.enter_context(
                subprocess.Popen(command, env=product.env, stdout=subprocess.DEVNULL)
            )
            stack.callback(worker.terminate)
            for attempt in range(20):  # until each worker has started, and has imported the job
                if timed(f"warm-up {worker.pid}.{attempt}", 2 * workers)[1] == workers:
                    break
            seconds, used = timed(f"timed {worker.pid}", seeds)
            times.append(seconds)
            print(f"{used} of {workers} workers ran {seeds} pairs in {seconds:.1f} s", flush=True)
    print(f"Two workers are {times[0] / times[1]:.2f} times as fast as one.")


if __name__ == "__main__":
    main()
