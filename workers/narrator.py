"""What a live run logs."""

import logging
from itertools import groupby
from operator import itemgetter

from controlplane.contracts.cycles import Cycle, Outcome
from controlplane.contracts.entities import Mode
from controlplane.contracts.proposals import Proposal
from controlplane.policy.board import Board
from controlplane.policy.situation import Situation

log = logging.getLogger(__name__)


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
