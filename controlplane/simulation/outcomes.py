"""Keeps what happens in each tick of a simulation, and sums it up."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import asdict

from controlplane.contracts.durations import HOUR
from controlplane.contracts.ownership import Role
from controlplane.contracts.simulation import FaultSpan, Incident, Outcomes, Timeline, Totals, Work
from controlplane.policy.board import Board
from controlplane.simulation.faults import Cascade, Fault, targets
from controlplane.simulation.scenario import START, Scenario
from controlplane.simulation.serving import Served
from controlplane.simulation.simulator import Simulator

_CLUSTER_COLUMNS = ("envelope_cpu", "allocated_cpu", "used_cpu", "cpu_price")


class Meter:
    """Advances a simulator, and keeps each tick's outcomes."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        ticks, services = simulator.scenario.ticks, len(simulator.cluster.services)
        self._served = np.zeros((ticks, services, len(Served._fields)))
        self._cluster = np.zeros((ticks, len(_CLUSTER_COLUMNS)))

    def advance(self) -> None:
        simulator = self._simulator
        cluster, row, envelope = simulator.cluster, simulator.state.tick, simulator.state.envelope
        allocated, price = sum(cluster.service_cpu.values()) + sum(cluster.batch_cpu.values()), cluster.price
        if served := simulator.advance():
            self._served[row] = served
        self._cluster[row] = envelope, allocated, cluster.used_cpu, price

    def timeline(self) -> Timeline:
        cluster, state = self._simulator.cluster, self._simulator.state
        return Timeline(
            start=START,
            tick=cluster.scenario.tick,
            services=tuple(cluster.services),
            tenants=tuple(spec.tenant for spec in cluster.services.values()),
            work=tuple(state.work.values()),
            **{name: self._served[: state.tick, :, column] for column, name in enumerate(Served._fields)},
            **{name: self._cluster[: state.tick, column] for column, name in enumerate(_CLUSTER_COLUMNS)},
        )


class IncidentLog:
    def __init__(self) -> None:
        self.incidents: list[Incident] = []
        self._open: dict[tuple[Role, str, str], Incident] = {}

    def update(self, board: Board, now: float) -> None:
        before, self._open = self._open, {}
        for role, subject, name, hold in board.incidents():
            if (key := (role, subject, name)) not in self._open:
                if key not in before:
                    before[key] = Incident(
                        role=role, subject=subject, incident=name, reason=hold.reason, start=now
                    )
                    self.incidents.append(before[key])
                self._open[key] = before.pop(key)
        for incident in before.values():
            incident.end = now


def totals(timeline: Timeline) -> Totals:
    hours = timeline.tick / HOUR
    return Totals(
        **asdict(_outcomes(float(timeline.offered.sum()), float(timeline.good.sum()), timeline.work)),
        envelope_core_hours=float(timeline.envelope_cpu.sum() * hours),
        allocated_core_hours=float(timeline.allocated_cpu.sum() * hours),
        used_core_hours=float(timeline.used_cpu.sum() * hours),
        provider_cost=float((timeline.envelope_cpu * timeline.cpu_price).sum() * hours),
        customer_cost=float((timeline.allocated_cpu * timeline.cpu_price).sum() * hours),
    )


def by_tenant(scenario: Scenario, timeline: Timeline) -> dict[str, Outcomes]:
    work = defaultdict(list)
    for one in timeline.work:
        work[one.tenant].append(one)
    offered, good, owners = (
        timeline.offered.sum(axis=0),
        timeline.good.sum(axis=0),
        np.array(timeline.tenants, str),
    )
    return {
        name: _outcomes(float(offered[owners == name].sum()), float(good[owners == name].sum()), work[name])
        for name in (tenant.name for tenant in scenario.tenants)
    }


def fault_spans(faults: Sequence[Fault], elapsed: float) -> list[FaultSpan]:
    """The faults that have begun by then."""
    spans = []
    for fault in faults:
        end = max(loss.end for loss in fault.losses()) if isinstance(fault, Cascade) else fault.end
        if fault.at < elapsed:
            start, end = START + fault.at, START + min(end, elapsed)
            spans.append(FaultSpan(kind=fault.kind, targets=targets(fault), start=start, end=end))
    return spans


def _outcomes(offered: float, good: float, work: Sequence[Work]) -> Outcomes:
    on_time = sum(one.on_time for one in work)
    return Outcomes(
        offered=offered,
        good=good,
        good_share=good / offered if offered else None,
        batch_offered=len(work),
        batch_on_time=on_time,
        batch_rejected=sum(one.status == "rejected" for one in work),
        on_time_share=on_time / len(work) if work else None,
    )
