"""One experiment under one Celery worker, and under two, on PostgreSQL and Redis.

The time runs from its start to its verdict.

python -m benchmarks.experiment_workers [SEEDS]
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack

from controlplane.config.startup import open_database
from controlplane.contracts.options.experiment import Options
from tests.support.product import Product
from tests.support.programs import wait_for
from tests.support.services import postgres, redis
lazy from controlplane.models import Run
lazy from workers.dispatch import start_run

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def timed(name: str, seeds: int) -> tuple[float, list[int]]:
    """The seconds that it took, and how many trials each process ran."""
    run = start_run(Options(experiment=name, scenario="eight-roles", seeds=seeds))
    wait_for(lambda: not Run.objects.filter(pk=run.pk, state__in=Run.ACTIVE).exists(), name, 600, every=0.5)
    run.refresh_from_db()
    if run.state != Run.State.FINISHED or run.result["doubts"]:
        sys.exit(f"{name}: {run.error or run.result['summary']}")
    processes = Counter(one.rpartition(":")[0] for one in run.children.values_list("holder", flat=True))
    return (run.finished_at - run.started_at).total_seconds(), list(processes.values())


def main() -> None:
    seeds, times = int(sys.argv[1]) if len(sys.argv) > 1 else 24, []
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        services = {"DATABASE_URL": postgres(), "REDIS_URL": redis()}
        product = Product(home, **{name: stack.enter_context(one).url for name, one in services.items()})
        os.environ.update(product.env)
        open_database()
        for workers in (1, 2):
            command = product.command("worker", "--queue", "jobs", "--concurrency", 1)
            worker = stack.enter_context(subprocess.Popen(command, env=product.env, **QUIET))
            stack.callback(worker.terminate)
            for attempt in range(20):  # until each worker has started, and has imported the job
                if len(timed(f"warm-up {worker.pid}.{attempt}", 2 * workers)[1]) == workers:
                    break
            seconds, shares = timed(f"timed {worker.pid}", seeds)
            times.append(seconds)
            print(f"Workers: {workers}. Pairs run by each: {shares}. {seconds:.1f} s", flush=True)
    print(f"Two workers are {times[0] / times[1]:.2f} times as fast as one.")


if __name__ == "__main__":
    main()
