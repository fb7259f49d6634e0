"""Suspended Jobs as requests for role C, and Jobs that name one DAG as its tasks for role H."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256

from controlplane.adapters.kubernetes.annotations import MODE, OPERATION
from controlplane.adapters.kubernetes.gated.marks import (
    ADMISSION,
    DAG,
    DISPATCHED,
    JOB_SETTINGS,
    Job,
    guarded_mode,
    settings_of,
)
from controlplane.adapters.kubernetes.pods import requested, seconds
from controlplane.contracts.entities import Dag, Mode, Request, RequestState, Task, TaskState
from controlplane.contracts.gateway import Resource

KUEUE = "kueue.x-k8s.io/queue-name"
_STRICTEST_FIRST = (Mode.PROTECTED, Mode.PAUSED, Mode.ADVISE, Mode.CONTROL)


def concerns_us(job: Job) -> bool:
    return MODE in job.metadata.annotations or DAG in job.metadata.annotations


class Work:
    """One version of one Job, read once."""

    def __init__(self, job: Job) -> None:
        meta, spec = job.metadata, job.spec
        self.job, self.name = job, "/".join(job.key)
        self.settings, self.problem = settings_of(meta, JOB_SETTINGS)
        self.dag = f"{meta.namespace}/{name}" if (name := self.settings.get("dag")) else None
        if self.settings.get("after") and not self.dag:
            self.problem = f"{meta.name} comes after other Jobs, but has no {DAG} annotation."
        if KUEUE in meta.labels:
            self.problem = f"Kueue admits {meta.name}."
        self.decision = meta.annotations.get(ADMISSION, "") if spec.suspend else "admitted"
        self.mode = guarded_mode(meta, spec.template)
        if spec.suspend and self.decision == "admitted" and self.mode is Mode.CONTROL:
            self.mode = Mode.PAUSED  # someone has suspended it again, and means it
        pods = spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)
        self.cpu, self.memory = (pods * requested(spec.template.spec, what) for what in ("cpu", "memory"))
        self.created = seconds(meta.creation_timestamp)
        self.state = self._state()
        self.request = self._request()

    @property
    def holds_cpu(self) -> bool:
        return self.request is not None and not self.job.spec.suspend

    def _state(self) -> TaskState:
        job = self.job
        if job.status.holds("Complete"):
            return TaskState.DONE
        if job.status.holds("Failed") or self.decision == "rejected" or job.metadata.deletion_timestamp:
            return TaskState.FAILED
        waits = self.dag and job.spec.suspend and DISPATCHED not in job.metadata.annotations
        return TaskState.WAITING if waits else TaskState.RUNNABLE

    def _request(self) -> Resource | None:
        meta, rejected = self.job.metadata, self.decision == "rejected"
        if self.state is not TaskState.RUNNABLE and not rejected:
            return None
        waiting = RequestState.QUEUED if self.decision == "queued" else RequestState.OFFERED
        request = Request(
            name=self.name,
            tenant=meta.namespace,
            mode=self.mode,
            vetoes=dict.fromkeys(("admit", "queue", "reject"), self.problem) if self.problem else {},
            state=waiting if self.job.spec.suspend else RequestState.ADMITTED,
            cpu=self.cpu,
            memory=self.memory,
            offered_at=self.created,
            duration=self.settings.get("duration"),
            deadline=self.created + self.settings["deadline"] if "deadline" in self.settings else None,
            dag=self.dag,
        )
        operation = meta.annotations.get(OPERATION)
        return Resource.of(request, meta.resource_version, operation=operation, rejected=rejected)


def dags(works: Iterable[Work]) -> Iterator[Resource]:
    members = defaultdict(list)
    for work in sorted((work for work in works if work.dag), key=lambda work: work.name):
        members[work.dag or ""].append(work)
    for name, tasks in members.items():
        if any(task.state in (TaskState.WAITING, TaskState.RUNNABLE) for task in tasks):
            versions = " ".join(task.job.metadata.resource_version for task in tasks)
            yield Resource.of(_dag(name, tasks), sha256(versions.encode()).hexdigest()[:32])


def _dag(name: str, works: list[Work]) -> Dag:
    """Where its Jobs disagree, the strictest holds."""
    waiting = [work for work in works if work.state is TaskState.WAITING] or works
    problem = next((work.problem for work in works if work.problem), None)
    limits = {
        limit: min(values)
        for limit in ("concurrency", "max_age")
        if (values := [work.settings[limit] for work in works if limit in work.settings])
    }
    return Dag(
        name=name,
        tenant=works[0].job.metadata.namespace,
        mode=min((work.mode for work in waiting), key=_STRICTEST_FIRST.index),
        vetoes={"mark-runnable": problem} if problem else {},
        tasks=tuple(
            Task(
                name=work.job.metadata.name,
                after=work.settings.get("after", ()),
                state=work.state,
                duration=work.settings.get("duration"),
                cpu=work.cpu,
            )
            for work in works
        ),
        offered_at=min(work.created for work in works),
        **limits,
    )
