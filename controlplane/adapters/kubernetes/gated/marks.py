"""Jobs, and the annotations by which Jobs, quotas and pods opt in and show our decisions."""

from typing import Any

from controlplane.adapters.kubernetes.annotations import (
    FENCE,
    MODE,
    OPERATION,
    PREFIX,
    Readers,
    mode_of,
    read_annotations,
    within,
)
from controlplane.adapters.kubernetes.client import Resource
from controlplane.adapters.kubernetes.objects import (
    Conditions,
    Deployment,
    DeploymentSpec,
    ManagedMeta,
    Meta,
    Object,
    Part,
    Pod,
)
from controlplane.adapters.kubernetes.protection import why_protected
from controlplane.adapters.kubernetes.quantity import quantity
from controlplane.contracts.durations import parse_duration
from controlplane.contracts.entities import Mode

JOBS = Resource("/apis/batch/v1", "jobs")
GATE = PREFIX + "placement"
DAG = PREFIX + "dag"
# Ours:
ADMISSION = PREFIX + "admission"  # queued, admitted or rejected
DISPATCHED = PREFIX + "dispatched"  # the id of the write that made a task runnable; admission leaves it
NODE = PREFIX + "node"


class JobSpec(Part, frozen=True):
    suspend: bool = False
    parallelism: int = 1
    completions: int | None = None
    template: Pod = Pod()


class Job(Object, frozen=True):
    spec: JobSpec = JobSpec()
    status: Conditions = Conditions()


_DURATION = (parse_duration, "a duration such as 30m")
_CORES = (quantity, "a quantity such as 8 or 500m")
JOB_SETTINGS: Readers = {
    "deadline": _DURATION,
    "duration": _DURATION,
    "dag": (str, "a name"),
    "after": (lambda text: tuple(text.lower().replace(",", " ").replace(";", " ").split()), "names of Jobs"),
    "concurrency": (lambda text: within(int(text), 1), "a whole number from 1"),
    "max_age": _DURATION,
}
QUOTA_SETTINGS: Readers = {
    "min_cpu": _CORES,
    "max_cpu": _CORES,
    "headroom": (
        lambda text: within(float(text[:-1] if text[-1] == "%" else ""), 0) / 100,
        "a percentage such as 10%",
    ),
}


def settings_of(meta: Meta, readers: Readers) -> tuple[dict[str, Any], str | None]:
    values, problem = read_annotations(meta, readers, ours=(MODE, OPERATION, FENCE, ADMISSION, DISPATCHED))
    return values, problem and f"On {meta.name}, {problem}."


def guarded_mode(meta: Meta, template: Pod | None = None) -> Mode:
    """What is protected as a Deployment is protected as anything else."""
    named = ManagedMeta(name=meta.name, namespace=meta.namespace, labels=meta.labels)
    stand_in = Deployment(metadata=named, spec=DeploymentSpec(template=template or Pod()))
    return Mode.PROTECTED if why_protected(stand_in) else mode_of(meta)
