"""A Celery worker as a process: on its own, or as the child that `serve` keeps alive."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import Error as DatabaseError
from django.db import connection

from workers.app import app
from workers.dispatch import sweep

SWEEP_EVERY = 2.0
log = logging.getLogger(__name__)


def work(queues: Sequence[str], concurrency: int, embedded: bool = False) -> None:
    connection.close()  # the pool forks, and a connection must not be shared
    if embedded:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    # Containers and CI run as root. Celery objects because of pickle, which is never accepted here.
    os.environ.setdefault("C_FORCE_ROOT", "1")
    pool = "threads" if sys.platform == "win32" else "prefork"
    options = {"queues": list(queues), "concurrency": concurrency, "pool": pool, "quiet": True}
    app.Worker(**options, without_mingle=True, without_gossip=True, without_heartbeat=True).start()


def _end_with_parent() -> None:
    """The parent holds the other end of our input, so even its SIGKILL is noticed."""
    os.read(sys.stdin.fileno(), 1)
    if sys.platform == "win32":
        os._exit(0)
    os.killpg(0, signal.SIGKILL)  # the pool too. Leases and the journal make a sudden end safe


@contextmanager
def supervised(with_worker: bool) -> Iterator[None]:
    """While inside, abandoned runs are swept up, and the embedded worker is restarted if it dies."""
    over = threading.Event()
    thread = threading.Thread(target=_supervise, args=(with_worker, over), name="supervisor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _supervise(with_worker: bool, over: threading.Event) -> None:
    child: subprocess.Popen[bytes] | None = None
    while not over.is_set():
        if with_worker and (child is None or child.poll() is not None):
            command = [sys.executable, "-P", "-m", "controlplane", "worker", "--embedded"]
            child = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        try:
            sweep()
        except DatabaseError as error:
            log.warning("The sweep could not reach the database: %s", error)
            connection.close()
        over.wait(SWEEP_EVERY)
    if child:
        child.communicate()
