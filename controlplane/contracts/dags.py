"""Which tasks of a DAG can run, and whether tasks make a DAG at all."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Protocol

from msgspec.structs import replace

from controlplane.contracts.entities import Dag, Task, TaskState


class Dependent(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def after(self) -> tuple[str, ...]: ...


def running_tasks(dag: Dag) -> int:
    return sum(task.state is TaskState.RUNNABLE for task in dag.tasks)


def with_task(dag: Dag, name: str, state: TaskState) -> Dag:
    tasks = (replace(task, state=state) if task.name == name else task for task in dag.tasks)
    return replace(dag, tasks=tuple(tasks))


def ready_tasks(dag: Dag) -> list[Task]:
    """Waiting tasks whose dependencies are all done."""
    done = {task.name for task in dag.tasks if task.state is TaskState.DONE}
    return [task for task in dag.tasks if task.state is TaskState.WAITING and done.issuperset(task.after)]


def broken_dependency(tasks: Iterable[Dependent]) -> str | None:
    """Why these tasks are not a DAG."""
    after: dict[str, tuple[str, ...]] = {}
    for task in tasks:
        if task.name in after:
            return f"two tasks are called {task.name}"
        after[task.name] = task.after
    for name, needed in after.items():
        if missing := [other for other in needed if other not in after]:
            return f"task {name} comes after {missing[0]}, which does not exist"
    try:
        TopologicalSorter(after).prepare()
    except CycleError as error:
        return f"tasks wait for each other: {', '.join(error.args[1][1:])}"
    return None
