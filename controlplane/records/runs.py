"""The states of a run. Each move is one conditional UPDATE, so two workers can never both win it."""

import os
import socket
from typing import Any
from uuid import uuid4

import msgspec
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from controlplane.contracts.options import RunOptions, kinds
from controlplane.models import Run
from controlplane.records.times import from_now
from controlplane.records.wakeups import announce

LEASE = 20.0
MAX_ATTEMPTS = 5  # for a job that keeps killing its worker; a live loop is resumed without end


class StoppedError(Exception):
    """The run was cancelled, or is no longer this worker's."""


def new_holder() -> str:
    return f"{socket.gethostname()[:60]}:{os.getpid()}:{uuid4().hex[:8]}"


def create_run(options: RunOptions, name: str = "", by: str = "", **fields: Any) -> Run:
    fields.setdefault("source", options.source)
    run = Run.objects.create(
        kind=options.kind,
        name=(name or options.label)[:300],
        options=msgspec.to_builtins(options),
        created_by=by,
        **fields,
    )
    announce()
    return run


def change(runs: QuerySet[Run], **fields: Any) -> bool:
    changed = runs.update(version=F("version") + 1, **fields)
    if changed:
        announce()
    return bool(changed)


def held(run: Run) -> QuerySet[Run]:
    """The run, for as long as it is still this holder's.

    Nobody takes a command's run over. So a command that was only away, as when a laptop sleeps, still has it.
    """
    away = Q(state=Run.State.INTERRUPTED, foreground=True)
    return Run.objects.filter(Q(state=Run.State.RUNNING) | away, pk=run.pk, holder=run.holder)


def renew(run: Run) -> None:
    held(run).update(state=Run.State.RUNNING, lease_until=from_now(LEASE), finished_at=None, error="")


def claim(run_id: int) -> Run | None:
    won = change(
        Run.objects.filter(pk=run_id, state=Run.State.QUEUED),
        state=Run.State.RUNNING,
        holder=new_holder(),
        lease_until=from_now(LEASE),
        attempts=F("attempts") + 1,
        started_at=Now(),
    )
    return Run.objects.get(pk=run_id) if won else None


def end(run: Run, state: Run.State, error: str = "", **fields: Any) -> None:
    change(held(run), state=state, finished_at=Now(), lease_until=None, note="", error=error, **fields)
    if state != Run.State.FINISHED:
        for child in run.children.filter(state__in=Run.ACTIVE):
            cancel(child)


def cancel(run: Run) -> None:
    """A queued run ends at once, and a running one at its next step."""
    same = Run.objects.filter(pk=run.pk)
    change(same.filter(state=Run.State.QUEUED), state=Run.State.CANCELLED, finished_at=Now())
    change(same.filter(state=Run.State.RUNNING), cancel_requested=True)
    for child in run.children.filter(state__in=Run.ACTIVE):
        cancel(child)


def recover_abandoned() -> None:
    """Queue again, or end, each run whose worker stopped renewing its lease."""
    abandoned = Run.objects.filter(state=Run.State.RUNNING, lease_until__lt=Now())
    for run in abandoned:
        same = abandoned.filter(pk=run.pk)
        options = kinds().get(run.kind)
        # A command's run is never handed to a worker: nobody asked for it to outlive the command.
        resumable = options and options.resumable and not run.foreground and not run.cancel_requested
        if resumable and (run.attempts < MAX_ATTEMPTS or run.source == Run.Source.LIVE):
            change(same, state=Run.State.QUEUED, holder="", sent_at=None, note="Waiting for a worker")
        elif change(
            same, state=Run.State.INTERRUPTED, finished_at=Now(), note="", error="Its worker stopped."
        ):
            cancel(run)
