"""The multi-tenant simulator, as a backend.

It checks a write's precondition and nothing else. Keeping within capacity is the controller's job, and
a simulator that did it too would hide the controller's mistakes.
"""

import math
from collections import deque

import numpy as np

from controlplane.contracts import actions
from controlplane.contracts.backend import Finding, Operation, Proof, Receipt, Reply
from controlplane.contracts.capacity import misfit
from controlplane.contracts.entities import Kind, RequestState
from controlplane.contracts.snapshot import Snapshot, World
from controlplane.contracts.trace import Trace
from controlplane.simulation import deployments, view
from controlplane.simulation.batch import Batch
from controlplane.simulation.cluster import ENVELOPE, Cluster
from controlplane.simulation.faults import Conditions
from controlplane.simulation.scenario import START, Scenario
from controlplane.simulation.schedule import chance, offered_rates
from controlplane.simulation.serving import Served, full_pod, serve
from controlplane.simulation.state import Deployment, State

STARTING_UTILISATION = 0.7


class Simulator:
    def __init__(self, scenario: Scenario, state: State | None = None) -> None:
        """Start a scenario, or go on from a state that it had reached."""
        self.scenario = scenario
        self.state = state or State(envelope=scenario.provider.cpu or scenario.max_cpu)
        self.cluster = Cluster(scenario, self.state)
        self.history: dict[str, Trace] = {}
        self._rates = np.empty((scenario.ticks, len(self.cluster.services)))
        for column, (name, spec) in enumerate(self.cluster.services.items()):
            past, self._rates[:, column] = offered_rates(scenario, spec)
            if len(past):
                start = START - len(past) * scenario.tick
                self.history[name] = Trace(
                    name, start, scenario.tick, past.copy(), synthetic=scenario.synthetic
                )
        self._batch = Batch(self.cluster)
        self._world = World()
        if state is None:
            self._start_services()
            self._tend()
        self._touch_all()
        for kind, names in (
            (Kind.REQUEST, self.state.jobs),
            (Kind.DAG, self.state.dags),
            (Kind.POD, self.state.pods),
        ):
            for name in names:
                self.cluster.touch(kind, name)

    @property
    def now(self) -> float:
        return self.cluster.now

    @property
    def finished(self) -> bool:
        return self.state.tick >= self.scenario.ticks

    def advance(self) -> list[Served]:
        """Let one tick pass. Returns how each service fared in it, in the scenario's order."""
        served = serve(self.cluster, self._rates[self.state.tick].tolist())
        self.state.tick += 1
        if None not in self.cluster.conditions.unmeasured:
            self.state.measured_at = self.now
        self._tend()
        self._touch_all()
        return served

    def observe(self) -> Snapshot:
        cluster = self.cluster
        for kind, name in cluster.dirty:
            if entity := view.VIEWS[kind](cluster, name):
                self._world.put(entity)
            else:
                self._world.remove(kind, name)
        cluster.dirty.clear()
        return self._world.snapshot(self.now)

    def apply(self, operation: Operation) -> Receipt:
        state = self.state
        if operation.id in state.applied:
            return Receipt(Reply.ACCEPTED, "This operation was applied before.")
        if not self._holds(operation):
            return Receipt(Reply.REFUSED, "The target has changed since it was observed.")
        state.writes += 1
        lost = landed = False
        if fault := self.cluster.conditions.lost_reply:
            draws = chance(self.scenario.seed, "reply", state.writes).random(2).tolist()
            lost, landed = draws[0] < fault.share, draws[1] < fault.landed
        if landed or not lost:
            self._carry_out(operation.proposal.action)
            self._advance_version(operation.proposal.action)
            state.applied[operation.id] = state.tick + lost  # the connection is back by the next tick
        return Receipt(Reply.UNKNOWN, "The reply was lost.") if lost else Receipt(Reply.ACCEPTED)

    def verify(self, operation: Operation) -> Finding:
        if (readable_from := self.state.applied.get(operation.id)) is not None:
            if readable_from > self.state.tick:
                return Finding(Proof.UNDECIDED, "The target cannot be read.")
            return Finding(Proof.APPLIED, "The target carries this operation's id.")
        if self._holds(operation):
            return Finding(Proof.UNDECIDED, "The target is unchanged, so the write may still land.")
        return Finding(Proof.NEVER, "The target has moved on without this operation.")

    def fence(self, operation: Operation) -> Receipt:
        if not self._holds(operation):
            return Receipt(Reply.REFUSED, "The target has changed since it was observed.")
        self._advance_version(operation.proposal.action)
        return Receipt(Reply.ACCEPTED)

    def _holds(self, operation: Operation) -> bool:
        action = operation.proposal.action
        if action.writes is Kind.SERVICE:
            exists = action.name in self.state.deployments
            exists &= not isinstance(action, actions.Move) or action.pod in self.state.pods
        else:
            exists = view.VIEWS[action.writes](self.cluster, action.name) is not None
        return exists and view.version(self.cluster, action.writes, action.name) == operation.version

    def _advance_version(self, action: actions.Action) -> None:
        self.state.versions[action.target] = self.state.versions.get(action.target, 0) + 1
        self.cluster.touch(action.writes, action.name)

    def _carry_out(self, action: actions.Action) -> None:
        cluster, state, name = self.cluster, self.state, action.name
        match action:
            case actions.Scale():
                size = state.deployments[name]
                deployments.change(cluster, name, action.replicas, size.cpu, size.memory)
            case actions.Resize():
                deployments.change(cluster, name, state.deployments[name].replicas, action.cpu, action.memory)
            case actions.Restart():
                state.deployments[name].generation += 1
                deployments.reconcile(cluster, name)
            case actions.Move():
                cluster.delete_pod(state.pods[action.pod])
                cluster.bind(deployments.add_pod(cluster, name), action.node)
            case actions.Place():
                cluster.bind(state.pods[name], action.node)
            case actions.SetEnvelope():
                state.envelope = action.cpu
            case actions.Admit():
                self._batch.decide(name, RequestState.ADMITTED)
            case actions.Queue():
                self._batch.decide(name, RequestState.QUEUED)
            case actions.Reject():
                self._batch.reject(name)
            case actions.MarkRunnable():
                self._batch.dispatch(name, action.task)

    def _start_services(self) -> None:
        """The first pods are ready from the start, dealt out over the zones and nodes in turn."""
        cluster = self.cluster
        turns = sorted((n, name) for group in self.scenario.nodes for n, name in enumerate(group.names()))
        nodes = deque(name for _, name in turns)
        for (name, spec), rate in zip(cluster.services.items(), self._rates[0], strict=True):
            enough = math.ceil(rate / full_pod(spec, spec.cpu)[0] / STARTING_UTILISATION)
            enough = min(spec.max_replicas, max(spec.min_replicas, enough))
            self.state.deployments[name] = Deployment(replicas=0, cpu=spec.cpu, memory=spec.memory)
            deployments.change(
                cluster, name, enough if spec.replicas is None else spec.replicas, spec.cpu, spec.memory
            )
            for pod in cluster.pods_of(name):
                for _ in range(len(nodes)):
                    node = view.node(cluster, nodes[0])
                    nodes.rotate(-1)
                    if not misfit(node, pod.cpu, pod.memory, cluster.constraints[name], name):
                        cluster.bind(pod, node.name)
                        pod.ready_at = self.now
                        break
                else:
                    break  # its other pods fit nowhere either
        committed = view.envelope(cluster, ENVELOPE).committed_cpu
        self.state.envelope = max(self.state.envelope, committed)

    def _tend(self) -> None:
        cluster, state = self.cluster, self.state
        cluster.conditions = Conditions.at(cluster.elapsed, cluster.faults)
        state.down_since = {
            node: state.down_since.get(node, self.now) for node in sorted(cluster.conditions.down)
        }
        for name in cluster.services:
            deployments.tend(cluster, name)
        self._batch.tend()

    def _touch_all(self) -> None:
        cluster = self.cluster
        for kind, names in (
            (Kind.SERVICE, cluster.services),
            (Kind.NODE, cluster.nodes),
            (Kind.TENANT, cluster.tenants),
            (Kind.ENVELOPE, (ENVELOPE,)),
        ):
            for name in names:
                cluster.touch(kind, name)
