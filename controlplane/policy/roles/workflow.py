"""Role H: which task of an accepted DAG becomes runnable next. C still admits it, and E still places it."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from controlplane.contracts.actions import MarkRunnable
from controlplane.contracts.dags import ready_tasks, running_tasks
from controlplane.contracts.durations import MINUTE, format_duration
from controlplane.contracts.entities import Dag, Kind, Task, TaskState
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Hold, Opinion
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.contracts.texts import counted
from controlplane.policy.situation import Situation

Shape = list[tuple[str, tuple[str, ...], float | None]]  # each task's name, dependencies and duration


class Workflow:
    role = Role.WORKFLOW

    def __init__(self) -> None:
        self._plans: dict[str, tuple[Shape, dict[str, tuple[float, int]]]] = {}

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        return changed.get(Kind.DAG, ())

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        dag = situation.snapshot.dags.get(subject)
        if dag is None:
            self._plans.pop(subject, None)
        if dag is None or all(task.state is not TaskState.WAITING for task in dag.tasks):
            return ()
        if not dag.accepted:
            return [Hold(reason=f"{dag.name} has not been accepted.")]
        if dag.expired(situation.snapshot.at):
            return [
                Hold(reason=f"{dag.name} is past its deadline or its greatest age.", incident="dag-expired")
            ]
        running = running_tasks(dag)
        if running >= dag.concurrency:
            return [Hold(reason=f"{dag.name} already runs {running} tasks, which is its limit.")]
        if ready := ready_tasks(dag):
            return [self.dispatch(situation, dag, ready)]
        if running:
            return [Hold(reason=f"The waiting tasks of {dag.name} depend on tasks that still run.")]
        failed = ", ".join(task.name for task in dag.tasks if task.state is TaskState.FAILED)
        cause = f"what has failed: {failed}" if failed else "a missing task, or on each other"
        reason = f"The waiting tasks of {dag.name} depend on {cause}."
        return [Hold(reason=reason, incident="dag-stuck")]

    def dispatch(self, situation: Situation, dag: Dag, ready: Sequence[Task]) -> Opinion:
        """The longest remaining chain decides when a DAG ends, so its head goes first."""
        shape = [(task.name, task.after, task.duration) for task in dag.tasks]
        if dag.name not in self._plans or self._plans[dag.name][0] != shape:
            self._plans[dag.name] = shape, _chains(dag.tasks)
        chains = self._plans[dag.name][1]
        task = max(ready, key=lambda task: chains.get(task.name, (0.0, 0)))
        seconds, length = chains.get(task.name, (0.0, 1))
        score = 0.4
        if dag.deadline is not None:
            slack = max(0.0, dag.deadline - situation.snapshot.at - seconds)
            score += 0.3 * 10 * MINUTE / (10 * MINUTE + slack)
        extent = format_duration(seconds) if seconds else counted(length, "task")
        reason = f"Of the tasks whose dependencies are done, it heads the longest chain ({extent})."
        return situation.propose(self.role, MarkRunnable(dag.name, task.name), dag, reason, score=score)


def _chains(tasks: tuple[Task, ...]) -> dict[str, tuple[float, int]]:
    """From each task to the end: the longest time, and the number of tasks where times are not known."""
    durations = {task.name: task.duration or 0.0 for task in tasks}
    followers: dict[str, list[str]] = {name: [] for name in durations}
    for task in tasks:
        for name in task.after:
            followers.setdefault(name, []).append(task.name)
    chains: dict[str, tuple[float, int]] = {}
    try:
        for name in TopologicalSorter(followers).static_order():
            seconds, length = max((chains[one] for one in followers[name]), default=(0.0, 0))
            chains[name] = seconds + durations.get(name, 0.0), length + 1
    except CycleError:
        return {}  # the tasks outside the cycle can still run, in their given order
    return chains
