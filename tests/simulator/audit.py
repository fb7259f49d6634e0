"""Checks each write against the simulator's raw state, without the validator's own sums."""

from controlplane.contracts import actions
from controlplane.contracts.backend import Proof, Reply
from controlplane.contracts.cycles import Outcome
from controlplane.contracts.entities import RequestState

SLACK = 1e-5


def held_cpu(simulator):
    held = dict.fromkeys(simulator.cluster.tenants, 0.0)
    for name, deployment in simulator.state.deployments.items():
        held[simulator.cluster.services[name].tenant] += deployment.replicas * deployment.cpu
    for job in simulator.state.jobs.values():
        held[job.request.tenant] += job.request.cpu * (job.request.state is RequestState.ADMITTED)
    return held


class Audit:
    """A backend around the simulator, and a recorder."""

    def __init__(self, simulator):
        self.simulator = simulator
        self.uncertain = {}  # resource -> operation
        self.sent = set()
        self.finished_jobs = set()
        self.mutated_on = set()

    def observe(self):
        return self.simulator.observe()

    def fence(self, operation):
        return self.simulator.fence(operation)

    def verify(self, operation):
        finding = self.simulator.verify(operation)
        if finding.proof is not Proof.UNDECIDED:
            self.uncertain.pop(operation.proposal.target, None)
        return finding

    def apply(self, operation):
        action = operation.proposal.action
        assert action.target not in self.uncertain, "a write to a blocked resource"
        assert operation.id not in self.sent, "a write was sent twice"
        self.sent.add(operation.id)
        if isinstance(action, actions.MarkRunnable):
            self._check_dependencies(action)
        before = held_cpu(self.simulator)
        receipt = self.simulator.apply(operation)
        if receipt.reply is Reply.UNKNOWN:
            self.uncertain[action.target] = operation.id
        self._check_capacity(before)
        return receipt

    def advance(self):
        running = [name for name, job in self.simulator.state.jobs.items() if job.pod]
        self.simulator.advance()
        self.finished_jobs.update(name for name in running if name not in self.simulator.state.jobs)

    def cycle(self, cycle):
        selected = [verdict for verdict in cycle.verdicts if verdict.outcome is Outcome.SELECTED]
        assert len(selected) <= 1 and cycle.reason and all(verdict.reason for verdict in cycle.verdicts)
        if cycle.entry and cycle.entry.operation.id in self.simulator.state.applied:
            assert cycle.revision not in self.mutated_on, "two mutations on one observation"
            self.mutated_on.add(cycle.revision)

    def tick(self, situation, board):
        pass

    def _check_dependencies(self, action):
        state = self.simulator.state
        dag = state.dags[action.name]
        (task,) = (task for task in dag.tasks if task.name == action.task)
        assert dag.accepted
        assert {f"{dag.name}:{name}" for name in task.after} <= self.finished_jobs, (
            "a dependency was bypassed"
        )
        assert sum(job.request.dag == dag.name for job in state.jobs.values()) < dag.concurrency

    def _check_capacity(self, before):
        cluster, state, held = self.simulator.cluster, self.simulator.state, held_cpu(self.simulator)
        for name, node in cluster.nodes.items():
            pods = [pod for pod in state.pods.values() if pod.node == name]
            assert sum(pod.cpu for pod in pods) <= node.cpu + SLACK, "a node's CPU is overcommitted"
            assert sum(pod.memory for pod in pods) <= node.memory + SLACK, "a node's memory is overcommitted"
        committed = sum(max(held[name], tenant.reserved_cpu) for name, tenant in cluster.tenants.items())
        assert committed <= state.envelope + SLACK, "the envelope is overcommitted"
        for name, tenant in cluster.tenants.items():
            if held[name] > before[name] + SLACK:
                assert tenant.cpu_limit is None or held[name] <= tenant.cpu_limit + SLACK
                assert tenant.budget is None or held[name] * cluster.price <= tenant.budget + SLACK
