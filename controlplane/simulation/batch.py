"""Batch requests and DAGs: offered, admitted, placed, run and ended."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from controlplane.contracts.dags import with_task
from controlplane.contracts.entities import Dag, Kind, Mode, Request, RequestState, Task, TaskState
from controlplane.contracts.simulation import Work
from controlplane.simulation.cluster import Cluster
from controlplane.simulation.scenario import START, DagSpec, RequestSpec, TaskSpec
from controlplane.simulation.schedule import Arrival, arrivals, run_time
from controlplane.simulation.state import Job


class Batch:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._state = cluster, cluster.state
        self._arrivals: Sequence[Arrival] = arrivals(cluster.scenario)
        self._dag_specs = {name: spec for _, name, spec in self._arrivals if isinstance(spec, DagSpec)}

    def tend(self) -> None:
        """Bring all batch work up to the present moment."""
        cluster, state = self._cluster, self._state
        for job in [job for job in state.jobs.values() if job.pod]:
            self._run(job)
        for dag in list(state.dags.values()):
            self._close(dag)
        while state.arrived < len(self._arrivals) and self._arrivals[state.arrived].at <= cluster.elapsed:
            self._arrive(self._arrivals[state.arrived])
            state.arrived += 1

    def decide(self, name: str, decision: RequestState) -> None:
        job = self._state.jobs[name]
        job.request = replace(job.request, state=decision)
        self._cluster.touch(Kind.REQUEST, name)
        if decision is RequestState.ADMITTED:
            self._cluster.hold(self._cluster.batch_cpu, job.request.tenant, job.request.cpu)
            self._create_pod(job)

    def reject(self, name: str) -> None:
        self._end(self._state.jobs[name], "rejected", self._cluster.now)

    def dispatch(self, name: str, task: str) -> None:
        """A runnable task is only an offer: it still needs admission and a node."""
        dag = self._state.dags[name]
        spec = next(spec for spec in self._dag_specs[name].tasks if spec.name == task)
        self._set_task(name, task, TaskState.RUNNABLE)
        job = self._offer(f"{name}:{task}", dag.tenant, spec, self._cluster.now, dag.deadline)
        job.request, job.task = replace(job.request, dag=name), task

    def _arrive(self, arrival: Arrival) -> None:
        at, name, spec = START + arrival.at, arrival.name, arrival.spec
        deadline = spec.deadline and at + spec.deadline
        kind: Literal["request", "dag"] = "dag" if isinstance(spec, DagSpec) else "request"
        self._state.work[name] = Work(
            name=name, kind=kind, tenant=spec.tenant, offered_at=at, deadline=deadline
        )
        if isinstance(spec, RequestSpec):
            self._offer(name, spec.tenant, spec, at, deadline)
            return
        self._state.dags[name] = Dag(
            name=name,
            tenant=spec.tenant,
            mode=Mode.CONTROL,
            accepted=spec.accepted,
            tasks=tuple(Task(name=t.name, after=t.after, duration=t.duration, cpu=t.cpu) for t in spec.tasks),
            concurrency=spec.concurrency,
            offered_at=at,
            deadline=deadline,
            max_age=spec.max_age,
        )
        self._cluster.touch(Kind.DAG, name)

    def _offer(
        self, name: str, tenant: str, spec: RequestSpec | TaskSpec, at: float, deadline: float | None
    ) -> Job:
        request = Request(
            name=name,
            tenant=tenant,
            mode=Mode.CONTROL,
            cpu=spec.cpu,
            memory=spec.memory,
            offered_at=at,
            duration=spec.duration,
            deadline=deadline,
            needs_placement=True,
        )
        job = Job(request=request, run_time=run_time(self._cluster.scenario, name, spec.duration))
        self._state.jobs[name] = job
        self._cluster.touch(Kind.REQUEST, name)
        return job

    def _create_pod(self, job: Job) -> None:
        request = job.request
        pod = self._cluster.create_pod(request.name, request.tenant, request.cpu, request.memory)
        pod.request, pod.memory_used, job.pod = request.name, request.memory, pod.name

    def _run(self, job: Job) -> None:
        pod, request = self._state.pods[job.pod or ""], job.request
        if pod.node is None:
            return
        work = self._state.work[request.dag or request.name]
        work.started_at = work.started_at or pod.started_at
        if self._cluster.now >= (finished_at := pod.started_at + job.run_time):
            self._end(job, "done", finished_at)
        elif pod.node in self._state.down_since:  # it starts again from nothing
            self._cluster.delete_pod(pod)
            self._create_pod(job)

    def _end(self, job: Job, status: Literal["done", "rejected"], at: float) -> None:
        cluster, request = self._cluster, job.request
        del self._state.jobs[request.name]
        cluster.touch(Kind.REQUEST, request.name)
        if job.pod:
            cluster.delete_pod(self._state.pods[job.pod])
            cluster.hold(cluster.batch_cpu, request.tenant, -request.cpu)
        work = self._state.work[request.dag or request.name]
        work.finished_at = max(work.finished_at or at, at)
        if job.task:
            self._set_task(work.name, job.task, TaskState.DONE if status == "done" else TaskState.FAILED)
        else:
            work.status = status

    def _set_task(self, name: str, task: str, state: TaskState) -> None:
        self._state.dags[name] = with_task(self._state.dags[name], task, state)
        self._cluster.touch(Kind.DAG, name)

    def _close(self, dag: Dag) -> None:
        states, work, now = {task.state for task in dag.tasks}, self._state.work[dag.name], self._cluster.now
        if TaskState.RUNNABLE in states:
            return
        if states == {TaskState.DONE}:
            work.status = "done"
        elif TaskState.FAILED in states or dag.expired(now):
            work.status, work.finished_at = "rejected" if TaskState.FAILED in states else "expired", now
        else:
            return
        del self._state.dags[dag.name]
        self._cluster.touch(Kind.DAG, dag.name)
