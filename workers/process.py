"""A Celery worker as a process: on its own, or as the child that `serve` keeps alive."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from celery.exceptions import SecurityWarning
from django.conf import settings
from django.db import connection
lazy from kombu.transport.sqlalchemy import Transport

from controlplane.contracts.durations import HOUR
from controlplane.records.retention import prune
from controlplane.records.times import moment
from workers.app import app
from workers.dispatch import sweep
from workers.pulse import BEAT_EVERY, pulse_file

SWEEP_EVERY = 2.0
log = logging.getLogger(__name__)


def work(queues: Sequence[str], concurrency: int, embedded: bool = False) -> None:
    connection.close()  # the pool forks, and a connection must not be shared
    if not settings.REDIS_URL:
        Transport.polling_interval = 0.1  # it refuses this as an option, and polls each second without
    if embedded:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    # Celery warns against running as root because of pickle, which is never accepted here.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    pool = "threads" if sys.platform == "win32" else "prefork"
    options = {"queues": list(queues), "concurrency": concurrency, "pool": pool, "quiet": True}
    worker = app.Worker(**options, without_mingle=True, without_gossip=True, without_heartbeat=True)
    worker.timer.call_repeatedly(BEAT_EVERY, pulse_file("worker").touch)
    if not embedded:  # so that a run is resumed even while the web process is down
        worker.timer.call_repeatedly(SWEEP_EVERY, _attempt, (sweep,))
    worker.start()


def _end_with_parent() -> None:
    """The parent holds the other end of our input, so even its SIGKILL is noticed."""
    os.read(sys.stdin.fileno(), 1)
    if sys.platform == "win32":
        os._exit(0)
    os.killpg(0, signal.SIGKILL)  # the pool too. Leases and the journal make a sudden end safe


@contextmanager
def supervised(with_worker: bool) -> Iterator[None]:
    """While inside, abandoned runs are swept up, old records are dropped, and a dead worker is restarted."""
    over = threading.Event()
    chores: list[Callable[[threading.Event], None]] = [partial(_repeat, sweep, SWEEP_EVERY)]
    if settings.RETENTION:
        chores.append(partial(_repeat, partial(_drop_old_records, settings.RETENTION), HOUR))
    if with_worker:
        chores.append(_keep_worker)
    for chore in chores:
        threading.Thread(target=chore, args=(over,), daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _keep_worker(over: threading.Event) -> None:
    command = [sys.executable, "-P", "-m", "controlplane", "worker", "--embedded"]
    while not over.is_set():
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as child:
            while child.poll() is None and not over.wait(SWEEP_EVERY):
                pass


def _repeat(chore: Callable[[], None], every: float, over: threading.Event) -> None:
    while not over.is_set():
        _attempt(chore)
        over.wait(every)


def _attempt(chore: Callable[[], None]) -> None:
    try:
        chore()
    except Exception:  # whatever it was, the next round must still come
        log.exception("Housekeeping failed")
    finally:
        connection.close()


def _drop_old_records(retention: float) -> None:
    prune(moment(max(0.0, time.time() - retention)))
