"""One tick of a live run: take in the cluster, let the controller act, and tell of what is not working."""

import logging
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Protocol

from controlplane.adapters.kubernetes.live import LiveCluster
from controlplane.contracts.cycles import Cycle, Outcome
from controlplane.contracts.entities import Mode
from controlplane.contracts.proposals import Proposal
from controlplane.execution.controller import Controller
from controlplane.policy.board import Board
from controlplane.policy.situation import Situation

LEARNING_A_TICK = 0.5  # seconds, so that a thousand histories delay no scale-up for long
CYCLES_A_TICK = 200  # then new measurements are taken in, so that a scale-up never waits behind a long queue
log = logging.getLogger(__name__)


class Tell(Protocol):
    def __call__(self, at: float, kind: str, text: str, service: str = "") -> None: ...


class LiveLoop:
    """`cluster` is None for a run that has only a gateway."""

    def __init__(
        self,
        controller: Controller,
        cluster: LiveCluster | None,
        listeners: Sequence[Tell] = (),
        stands_by: Callable[[], bool] = lambda: False,
    ) -> None:
        self.controller, self.cluster = controller, cluster
        self._listeners, self._stands_by = listeners, stands_by
        self._troubles: dict[str, str] = {}
        self._has_more = False
        self._began = 0.0
        self.longest_wait = 0.0  # from taking in measurements to the last write that they called for

    def tick(self) -> None:
        controller, cluster = self.controller, self.cluster
        if not self._has_more:
            self._began = time.monotonic()
        if cluster:
            cluster.before_tick(self._stands_by())
        selected = controller.tick(CYCLES_A_TICK)
        self._has_more = selected == CYCLES_A_TICK
        if selected:
            self.longest_wait = max(self.longest_wait, time.monotonic() - self._began)
        if cluster:
            for service, done in cluster.after_tick(controller.situation.snapshot, self._may_write):
                self._tell("resize", done, service)
            self._learn(cluster)
            self._report(cluster.troubles())

    def wait(self, interval: float) -> None:
        """Until the next measurements are in. A source that hangs only makes it a little longer."""
        if self._has_more:
            return
        if self.cluster:
            self.cluster.signals.pods.arrived.wait(1.25 * interval)
            self.cluster.signals.pods.arrived.clear()
        else:
            time.sleep(interval)

    def _may_write(self) -> bool:
        return self.controller.guards.may_write and not self.controller.journal.store.hindrance()

    def _learn(self, cluster: LiveCluster) -> None:
        until, services = time.monotonic() + LEARNING_A_TICK, self.controller.situation.snapshot.services
        for service, trace in cluster.history.take(services) if cluster.history else ():
            self.controller.predictor.learn(service, trace)
            if time.monotonic() > until:
                break

    def _report(self, troubles: dict[str, str]) -> None:
        for source in troubles.keys() - self._troubles.keys():
            self._tell("source-failed", troubles[source])
        for source in self._troubles.keys() - troubles.keys():
            self._tell("source-restored", f"The {source} can be read again.")
        self._troubles = troubles

    def _tell(self, kind: str, text: str, service: str = "") -> None:
        for listener in self._listeners:
            listener(self.controller.situation.snapshot.at, kind, text, service)


class Narrator:
    """Logs each write and each piece of advice, for whoever runs the loop in a terminal or a pod."""

    def __init__(self) -> None:
        self._state: tuple[object, ...] = ()
        self._notes: set[tuple[str, str]] = set()

    def cycle(self, cycle: Cycle) -> None:
        for verdict in cycle.verdicts:
            if not isinstance(proposal := verdict.opinion, Proposal):
                continue
            if verdict.outcome is Outcome.SELECTED and cycle.entry:
                step = cycle.entry.steps[-1]
                log.info("%s: %s. %s %s", step.state, proposal.action, proposal.reason, step.detail)
            elif verdict.outcome is Outcome.ADVISED:
                log.info("advice: %s. %s %s", proposal.action, proposal.reason, verdict.reason)

    def tick(self, situation: Situation, board: Board) -> None:
        services = situation.snapshot.services.values()
        now, halted = situation.snapshot.at, situation.guards.halted
        measured = sum(service.measured(now) is not None for service in services)
        opted_in = sum(service.mode is Mode.CONTROL for service in services)
        if (state := (len(services), bool(measured), opted_in, halted)) != self._state:
            self._state = state
            counts = f"Deployments: {len(services)} watched, {measured} measured, {opted_in} opted in."
            log.info(
                "%s %s", counts, halted or ("" if situation.guards.may_write else "This run only advises.")
            )
        notes = {(note, service.name) for service in services for note in service.notes}
        for note, pairs in groupby(sorted(notes - self._notes), itemgetter(0)):
            first, *others = (name for _, name in pairs)
            log.info("note: %s%s: %s", first, f" and {len(others)} more" if others else "", note)
        self._notes = notes

    def event(self, at: float, kind: str, text: str, service: str = "") -> None:
        log.info("%s: %s", kind, text)
