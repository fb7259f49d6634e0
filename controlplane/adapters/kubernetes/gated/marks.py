"""Jobs, and the annotations by which Jobs, quotas and pods opt in and show our decisions."""

import math
from collections.abc import Callable
from typing import Any

from controlplane.adapters.kubernetes.annotations import FENCE, MODE, OPERATION, PREFIX, mode_of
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
DISPATCHED = (
    PREFIX + "dispatched"
)  # the id of the write that made a task runnable, which admission leaves alone
NODE = PREFIX + "node"

Readers = dict[str, tuple[Callable[[str], Any], str]]


class JobSpec(Part, frozen=True):
    suspend: bool = False
    parallelism: int = 1
    completions: int | None = None
    template: Pod = Pod()


class Job(Object, frozen=True):
    spec: JobSpec = JobSpec()
    status: Conditions = Conditions()


def _at_least(least: float, value: float) -> float:
    if not least <= value < math.inf:
        raise ValueError(value)
    return value


_DURATION = (lambda text: _at_least(0, parse_duration(text)), "a duration such as 30m")
_CORES = (quantity, "a quantity such as 8 or 500m")
JOB_SETTINGS: Readers = {
    "deadline": _DURATION,
    "duration": _DURATION,
    "dag": (str, "a name"),
    "after": (lambda text: tuple(text.lower().replace(",", " ").replace(";", " ").split()), "names of Jobs"),
    "concurrency": (lambda text: _at_least(1, int(text)), "a whole number from 1"),
    "max-age": _DURATION,
}
QUOTA_SETTINGS: Readers = {
    "min-cpu": _CORES,
    "max-cpu": _CORES,
    "headroom": (
        lambda text: _at_least(0, float(text[:-1] if text[-1] == "%" else "")) / 100,
        "a percentage such as 10%",
    ),
}


def settings_of(meta: Meta, readers: Readers) -> tuple[dict[str, Any], str | None]:
    """The values that can be read, and the first problem. A mistyped `after` must not pass for none."""
    values, problems = {}, []
    for key, text in meta.annotations.items():
        name = key.removeprefix(PREFIX)
        if name == key or key in (MODE, OPERATION, FENCE, ADMISSION, DISPATCHED):
            continue
        if name not in readers:
            problems.append(f"{key} on {meta.name} is not a known annotation.")
            continue
        try:
            values[name] = readers[name][0](text.strip())
        except (ValueError, IndexError):
            problems.append(f"{key} on {meta.name} must be {readers[name][1]}, not {text[:40]!r}.")
    return values, next(iter(problems), None)


def guarded_mode(meta: Meta, template: Pod | None = None) -> Mode:
    """What is protected as a Deployment is protected as anything else."""
    named = ManagedMeta(name=meta.name, namespace=meta.namespace, labels=meta.labels)
    stand_in = Deployment(metadata=named, spec=DeploymentSpec(template=template or Pod()))
    return Mode.PROTECTED if why_protected(stand_in) else mode_of(meta)
