"""What each arm did about each fault and spike of a scenario. It describes; no verdict rests on it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from controlplane.contracts.cycles import Cycle
from controlplane.contracts.journal import WriteState
from controlplane.contracts.proposals import Proposal
from controlplane.contracts.simulation import FaultSpan, Timeline
from controlplane.policy.board import Board
from controlplane.policy.situation import Situation
from controlplane.simulation.outcomes import fault_spans
from controlplane.simulation.scenario import START, Scenario
from evaluation.evaluator.modelled import cost_by_tick
from evaluation.evaluator.reports import Arm, FaultResponse, Reaction

AFTERMATH, LONGEST = 600.0, 1800.0
HEALTHY = 0.999  # good share of a tick
MOST_RESPONSES, MOST_ACTIONS = 50, 12
Action = tuple[float, str, str]


class ActionLog:
    def __init__(self) -> None:
        self.writes: list[tuple[float, Proposal]] = []

    def cycle(self, cycle: Cycle) -> None:
        if cycle.entry and cycle.entry.state not in (WriteState.CANCELLED, WriteState.REFUSED):
            self.writes.append((cycle.at, cycle.entry.operation.proposal))

    def tick(self, situation: Situation, board: Board) -> None:
        pass


def fault_responses(
    scenario: Scenario, timelines: Mapping[Arm, Timeline], logs: Mapping[Arm, ActionLog]
) -> tuple[FaultResponse, ...]:
    faults = fault_spans(scenario.faults, scenario.duration)
    spans = sorted([*faults, *_spikes(scenario)][:MOST_RESPONSES], key=lambda span: span.start)
    responses = []
    for span in spans:
        own = _own_services(span, timelines["candidate"].services)
        later = (one for one in spans if one.start > span.start and (not own or own & set(one.targets)))
        ends = (span.end + AFTERMATH, span.start + LONGEST, START + scenario.duration)
        until = min(*ends, *(one.start for one in later))
        rows = slice(int((span.start - START) / scenario.tick), int((until - START) / scenario.tick))
        services = _concerned(own, rows, list(timelines.values()))
        reactions = {arm: _reaction(span, rows, services, timelines[arm], logs[arm]) for arm in timelines}
        responses.append(
            FaultResponse(
                kind=span.kind,
                targets=span.targets,
                at=span.start,
                until=until,
                seed=scenario.seed,
                candidate=reactions["candidate"],
                baseline=reactions["baseline"],
            )
        )
    return tuple(responses)


def _spikes(scenario: Scenario) -> Iterator[FaultSpan]:
    for service in scenario.services:
        for spike in service.load.spikes:
            if spike.at < scenario.duration:
                start = START + spike.at
                yield FaultSpan(
                    kind="spike", targets=tuple(service.names()), start=start, end=start + spike.duration
                )


def _own_services(span: FaultSpan, services: Sequence[str]) -> set[str]:
    """Empty where it may hurt any service: it strikes nodes or everything, or its victims are neighbours."""
    return set() if span.kind == "noisy-neighbour" else set(span.targets) & set(services)


def _concerned(own: set[str], rows: slice, timelines: Sequence[Timeline]) -> list[int]:
    """The columns of its own services or, with none, of those that began to suffer in either arm."""
    if own:
        return [column for column, name in enumerate(timelines[0].services) if name in own]
    suffering = np.any([one.good < HEALTHY * one.offered for one in timelines], axis=0)
    # Trouble in the minutes before is not this fault's doing, and a crash loop has healthy moments.
    before = slice(max(0, rows.start - int(AFTERMATH / 2 / timelines[0].tick)), rows.start)
    sound = ~suffering[before].any(axis=0)
    return np.flatnonzero(sound & suffering[rows].any(axis=0)).tolist() or np.flatnonzero(sound).tolist()


def _reaction(
    span: FaultSpan, rows: slice, services: list[int], timeline: Timeline, log: ActionLog
) -> Reaction:
    offered, good = (counts[rows][:, services].sum(axis=1) for counts in (timeline.offered, timeline.good))
    until = timeline.start + rows.stop * timeline.tick
    names = {timeline.services[column] for column in services}
    actions = [
        (at - span.start, str(proposal.owner), str(proposal.action))
        for at, proposal in log.writes
        if span.start <= at < until and proposal.service in names
    ]
    actions = sorted(
        [*actions, *_outside_scaling(span, rows, services, timeline, log)], key=lambda one: one[0]
    )
    suffered = np.flatnonzero(good < HEALTHY * offered)
    over = suffered[-1] + 1 if len(suffered) else 0
    return Reaction(
        first_action_after=actions[0][0] if actions else None,
        actions=tuple(actions[:MOST_ACTIONS]),
        action_count=len(actions),
        bad_requests=float((offered - good).sum()),
        worst_good_share=float((good[offered > 0] / offered[offered > 0]).min()) if offered.any() else None,
        recovered_after=None if over and over == len(offered) else float(over * timeline.tick),
        cost=float(cost_by_tick(timeline)[rows].sum()),
    )


def _outside_scaling(
    span: FaultSpan, rows: slice, services: list[int], timeline: Timeline, log: ActionLog
) -> Iterator[Action]:
    """An HPA writes past our journal, so its changes are read off the replica counts."""
    ours = {proposal.service for _, proposal in log.writes if proposal.action.verb == "scale"}
    for column in services:
        name, counts = timeline.services[column], timeline.replicas[:, column].astype(int)
        changes = np.flatnonzero(np.diff(counts)) + 1 if name not in ours else ()
        for row in changes:
            if (after := timeline.start + row * timeline.tick - span.start) >= 0 and row < rows.stop:
                yield float(after), "HPA", f"Scale {name} from {counts[row - 1]} to {counts[row]} pods"
