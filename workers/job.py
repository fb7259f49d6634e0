"""Runs one job, in a worker or for a command, and records how it ended."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import msgspec
from django.db import Error as DatabaseError
from django.db import connection, transaction

from controlplane.contracts.errors import InputError
from controlplane.contracts.options import RunOptions, parse_options
from controlplane.models import Run
from controlplane.records import runs
from controlplane.records.runs import StoppedError
from workers.dispatch import start_run

Progress = Callable[[float, str], None]
HEARTBEAT = 0.5
log = logging.getLogger(__name__)


class Job:
    """What a job has of its run. A thread renews the lease, saves progress and learns of a cancellation."""

    def __init__(self, run: Run, show: Progress | None = None) -> None:
        self.run = run
        self.stopping = threading.Event()
        self._show = show
        self._progress = (0.0, "")
        self._over = threading.Event()
        self._heart = threading.Thread(target=self._beat, name=f"run-{run.pk}", daemon=True)

    def __enter__(self) -> Job:
        self._heart.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._over.set()
        self._heart.join()

    def progress(self, share: float, note: str = "") -> None:
        """Cheap enough to call often. Raises StoppedError once the job should stop."""
        self._progress = (round(share, 3), note[:300])
        if self._show:
            self._show(share, note)
        if self.stopping.is_set():
            raise StoppedError

    def update(self, **fields: Any) -> None:
        """Show something before the end, such as a partial `result` or the `prediction` report."""
        if not runs.change(runs.held(self.run), **msgspec.to_builtins(fields)):
            raise StoppedError

    def fan_out(
        self, children: Sequence[RunOptions], note: str = "", span: tuple[float, float] = (0, 1)
    ) -> list[Run]:
        """Run these on whichever workers are free, and return them ended, in order.

        The parent works through them too, so they finish even when no other worker exists.
        """
        with transaction.atomic():
            ids = [start_run(child, by=self.run.created_by, parent=self.run).pk for child in children]
        active = self.run.children.filter(pk__gte=min(ids, default=0), state__in=Run.ACTIVE)
        while left := active.count():
            self.progress(span[0] + (span[1] - span[0]) * (1 - left / max(left, len(ids))), note)
            # Workers take the oldest first, so starting from the newest seldom collides with them.
            newest = active.filter(state=Run.State.QUEUED).order_by("id").last()
            if newest is None or perform(newest.pk) is None:
                runs.recover_abandoned()
                time.sleep(0.05)
        ended = Run.objects.in_bulk(ids)
        return [ended[pk] for pk in ids]

    def _beat(self) -> None:
        ours, saved, renew_at = runs.held(self.run), self._progress, 0.0
        while not self._over.wait(HEARTBEAT):
            try:
                if (latest := self._progress) != saved:
                    runs.change(ours, progress=latest[0], note=latest[1])
                    saved = latest
                if time.monotonic() >= renew_at:
                    runs.renew(self.run)
                    renew_at = time.monotonic() + runs.LEASE / 8
                if not ours.filter(cancel_requested=False).exists():
                    self.stopping.set()
            except DatabaseError as error:
                log.warning("Run %s could not renew its lease: %s", self.run.pk, error)
                connection.close()
        connection.close()


def perform(run_id: int, show: Progress | None = None) -> Run | None:
    """Returns the ended run, or None if it was not there to be claimed."""
    run = runs.claim(run_id)
    if run is None:
        return None
    try:
        with Job(run, show) as job:
            options = parse_options(run.kind, run.options)
            result = import_module(f"workers.jobs.{run.kind}").execute(job, options)
        # Through JSON, so that a NaN becomes null and never reaches a page.
        runs.end(run, Run.State.FINISHED, progress=1, result=msgspec.json.decode(msgspec.json.encode(result)))
    except StoppedError:
        runs.end(run, Run.State.CANCELLED)
    except KeyboardInterrupt:
        runs.end(run, Run.State.CANCELLED)
        raise
    except InputError as error:
        runs.end(run, Run.State.FAILED, error=str(error))
    except DatabaseError:  # left running, for the sweep to resume or end once the database is back
        log.exception("Run %s lost its database", run.pk)
        connection.close()
        raise
    except Exception as error:
        log.exception("Run %s crashed", run.pk)
        runs.end(
            run, Run.State.FAILED, error=f"It crashed with {type(error).__name__}. The log has the details."
        )
    return Run.objects.get(pk=run_id)


def run_here(
    options: RunOptions, name: str = "", by: str = "", show: Progress | None = None, **fields: Any
) -> Run:
    """For commands."""
    return finish_here(runs.create_run(options, name, by, foreground=True, **fields).pk, show)


def finish_here(run_id: int, show: Progress | None = None) -> Run:
    """Returns the finished run, or raises InputError with why it did not finish."""
    run = perform(run_id, show)
    if run is None or run.state != Run.State.FINISHED:
        raise InputError(run.error if run and run.error else "the run was cancelled")
    return run
