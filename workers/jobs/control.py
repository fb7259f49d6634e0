"""The live loop as a run. It outlasts the API server, Prometheus and its database going away for a while."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import msgspec
from django.db import Error as DatabaseError
from django.db import connection

from controlplane.adapters.gateway import gateway_backend
from controlplane.adapters.kubernetes.client import ApiError
from controlplane.adapters.kubernetes.live import LiveCluster
from controlplane.contracts.backend import Backend
from controlplane.contracts.entities import Kind
from controlplane.contracts.journal import JournalClosedError
from controlplane.contracts.options.control import Options
from controlplane.execution.controller import Controller
from controlplane.policy.roles import specialists
from controlplane.records.demand import RecordedDemand
from controlplane.records.journal import DurableStore
from controlplane.records.pauses import open_pauses
from controlplane.records.recorder import RunRecorder
from controlplane.records.runs import StoppedError
from controlplane.records.status import advised_scales, replicas_of
from evaluation.ranking.promotion import promoted_ranker
from evaluation.replay.stored import stored_rules
from workers.job import Job
from workers.live_loop import LiveLoop
from workers.narrator import Narrator

RECONNECT_EVERY, REPORT_EVERY = 2.0, 60.0
log = logging.getLogger(__name__)


class Standing(msgspec.Struct):
    service: str
    mode: str
    replicas: int
    advised: int | None


class Result(msgspec.Struct):
    """How things stood when the run ended."""

    services: list[Standing]
    selected: int
    longest_wait: float  # seconds, from a measurement being taken in to its write


def execute(job: Job, options: Options) -> Result:
    rule = next(iter(stored_rules([options.policy]).values()), None) if options.policy else None
    with ExitStack() as stack:
        cluster = _connect(job, options, stack) if options.has_cluster else None
        backend: Backend | None = cluster.backend if cluster else None
        if options.gateway:
            backend = stack.enter_context(_with_gateway(options.gateway, job, options, cluster))
        assert backend is not None  # the options name one or the other
        scope = cluster.scope if cluster else f"gateway:{options.gateway}"
        job.update(scope=scope[:300])
        store = DurableStore(scope, job.run, alias=cluster.scope_by_address if cluster else "")
        recorder, narrator = RunRecorder(job.run), Narrator()
        narrator.event(time.time(), "started", f"Run {job.run.pk}. `serve` shows it at /?run={job.run.pk}")
        stack.callback(_close, recorder, store)
        controller = Controller(
            backend, specialists(rule), may_write=options.apply, store=store, recorders=[recorder, narrator]
        )

        def stands_by() -> bool:  # a pause keeps the Leases, so that it stops other instances too
            return options.apply and store.hindrance() is not None and not open_pauses().exists()

        past = None if options.prometheus else RecordedDemand(scope, time.time())
        loop = LiveLoop(controller, cluster, [recorder.event, narrator.event], stands_by, past)
        _run(job, options, loop)
        return _result(controller, loop.longest_wait)


def _connect(job: Job, options: Options, stack: ExitStack) -> LiveCluster:
    """A first attempt fails at once, while someone is looking. A resumed run waits for the cluster."""
    # The same in every attempt, so that a resumed run need not wait for its own Leases to run out.
    identity = f"run {job.run.pk} of {job.run.created_at:%Y-%m-%dT%H:%M:%S.%fZ}"
    while True:
        try:
            return stack.enter_context(LiveCluster(options, identity))
        except ApiError as error:
            if job.run.attempts <= 1:
                raise
            job.progress(0, f"Waiting for the cluster: {error}")
            job.stopping.wait(RECONNECT_EVERY)


@contextmanager
def _with_gateway(url: str, job: Job, options: Options, cluster: LiveCluster | None) -> Iterator[Backend]:
    with gateway_backend(
        url,
        cluster.backend if cluster else None,
        namespace=options.namespace,
        hindrance=cluster.leases.hindrance if cluster and options.apply else None,
        patient=job.run.attempts > 1,
    ) as backend:
        if cluster:
            cluster.also_controlled = backend.controlled_tenants
        yield backend


def _run(job: Job, options: Options, loop: LiveLoop) -> None:
    controller, interval = loop.controller, options.seconds("interval")
    duration, began = options.seconds("duration") if options.duration else math.inf, time.monotonic()
    report_at = began + 5 * interval
    while True:
        loop.wait(interval)
        ran = time.monotonic() - began
        note = f"The longest wait for a write was {loop.longest_wait:.1f} s" if options.apply else "Advising"
        job.progress(min(1.0, ran / duration) if duration else 1.0, note)
        try:
            controller.board.referee.ranker = promoted_ranker()
            loop.tick()
            if time.monotonic() >= report_at or ran >= duration:
                report_at = time.monotonic() + REPORT_EVERY
                job.update(prediction=controller.predictor.report())
        except (DatabaseError, JournalClosedError) as error:  # no write starts without its journal entry
            log.warning("This tick was cut short: %s", error)
            connection.close()
        if ran >= duration:
            return


def _close(recorder: RunRecorder, store: DurableStore) -> None:
    with suppress(DatabaseError, StoppedError):
        store.release()
        recorder.flush()


def _result(controller: Controller, longest_wait: float) -> Result:
    advice = advised_scales(controller.board)
    services = controller.situation.snapshot.tables.get(Kind.SERVICE, {}).values()
    standings = [
        Standing(one.name, one.mode, one.replicas, replicas_of(advice.get(one.name))) for one in services
    ]
    return Result(standings, controller.selected.total(), longest_wait)
