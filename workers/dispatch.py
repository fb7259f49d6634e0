"""Hands runs to workers. It imports no job, so the dashboard can use it."""

import logging
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from kombu.exceptions import OperationalError

from controlplane.contracts.options import RunOptions, kinds
from controlplane.models import Run
from controlplane.records.runs import create_run, recover_abandoned
from controlplane.records.times import from_now
from workers.app import PERFORM, app

RESEND_AFTER = 30.0
log = logging.getLogger(__name__)


def start_run(options: RunOptions, name: str = "", by: str = "", **fields: Any) -> Run:
    run = create_run(options, name, by, **fields)
    transaction.on_commit(lambda: _send(run))
    return run


def sweep() -> None:
    """No broker is trusted to redeliver. The database says what is still to be done."""
    recover_abandoned()
    waiting = Run.objects.filter(state=Run.State.QUEUED, foreground=False)
    for run in waiting.filter(Q(sent_at=None) | Q(sent_at__lt=from_now(-RESEND_AFTER))).order_by("id"):
        _send(run)


def _send(run: Run) -> None:
    queue = kinds().get(run.kind, RunOptions).queue
    try:
        app.send_task(PERFORM, [run.pk], queue=queue, retry=False, expires=2 * RESEND_AFTER)
    except OperationalError as error:
        log.warning("Run %s waits, because the broker cannot be reached: %s", run.pk, error)
    else:
        Run.objects.filter(pk=run.pk).update(sent_at=Now())
