"""What a workload's owner tells us through annotations, and what we leave there ourselves."""

import math
from collections.abc import Callable, Collection
from typing import Any
from zoneinfo import ZoneInfo

from controlplane.adapters.kubernetes.objects import Meta
from controlplane.adapters.kubernetes.quantity import quantity
from controlplane.contracts.durations import parse_duration
from controlplane.contracts.entities import MOST_REPLICAS, Mode, Record

PREFIX = "cloud-orchestrator/"
MODE = PREFIX + "mode"
# Ours:
OPERATION = PREFIX + "operation"  # the id of the last write, which proves that it landed
FENCE = PREFIX + "fenced"  # the id of a lost write, which now never can
ADOPTED = PREFIX + "adopted"  # on an HPA: all that `release` needs
RESIZED = PREFIX + "resized"  # on a Deployment: the CPU that its pods are given in place


# By an annotation's name: what reads its text, and what it expects in words.
Readers = dict[str, tuple[Callable[[str], Any], str]]


class Settings(Record, frozen=True, kw_only=True):
    """Each is the annotation of the same name, with hyphens. None: not set."""

    min_replicas: int | None = None
    max_replicas: int | None = None
    slo: float = 0.999
    latency_slo: float | None = None
    startup: float | None = None
    pod_rps: float | None = None
    timezone: str = "UTC"
    container: str | None = None
    min_cpu: float | None = None
    max_cpu: float | None = None
    min_memory: float | None = None
    max_memory: float | None = None


def mode_of(meta: Meta) -> Mode:
    """A word that we do not know permits nothing."""
    word = meta.annotations.get(MODE, "").strip().lower()
    return Mode(word) if word in tuple(Mode) else Mode.ADVISE


def read_annotations(
    meta: Meta, readers: Readers, ours: Collection[str]
) -> tuple[dict[str, Any], str | None]:
    """The values that can be read, and the first problem. A mistyped bound must not pass for no bound."""
    values, problems = {}, []
    for key, text in meta.annotations.items():
        if not key.startswith(PREFIX) or key in ours:
            continue
        name = key.removeprefix(PREFIX).replace("-", "_")
        if name not in readers:
            problems.append(f"{key} is not a known annotation")
            continue
        read, expected = readers[name]
        try:
            values[name] = read(text.strip())
        except ValueError, LookupError, OSError:
            problems.append(f"{key} must be {expected}, not {text[:40]!r}")
    return values, next(iter(problems), None)


def read_settings(meta: Meta) -> Settings:
    """Raises ValueError, which names the annotation."""
    values, problem = read_annotations(meta, _READERS, ours=(OPERATION, FENCE, RESIZED))
    if problem:
        raise ValueError(problem)
    for what in ("replicas", "cpu", "memory"):
        if values.get(f"min_{what}", 0) > values.get(f"max_{what}", math.inf):
            raise ValueError(f"{PREFIX}min-{what} is above max-{what}")
    values.pop("mode", None)
    return Settings(**values)


def within(value: float, low: float, high: float = 1e18) -> float:
    if not low <= value <= high:
        raise ValueError(value)
    return value


def _share(text: str) -> float:
    """99.9, 99.9% and 0.999 say the same."""
    number = float(text.removesuffix("%").replace(",", "."))
    return within(round(number / 100, 9) if number > 1 or text.endswith("%") else number, 0.5, 1 - 1e-7)


_CPU = (lambda text: within(quantity(text), 0.001), "a quantity such as 250m")
_MEMORY = (lambda text: within(quantity(text), 2**20), "a quantity such as 512Mi")
_READERS: Readers = {
    "mode": (lambda text: Mode(text.lower()), "advise, control, paused or protected"),
    "min_replicas": (lambda text: within(int(text), 0, MOST_REPLICAS), "a whole number"),
    "max_replicas": (lambda text: within(int(text), 1, MOST_REPLICAS), "a whole number from 1"),
    "slo": (_share, "a percentage from 50 to below 100"),
    "latency_slo": (lambda text: within(parse_duration(text), 1e-6), "a duration such as 250ms"),
    "startup": (lambda text: within(parse_duration(text), 0.1, 86400), "a duration such as 90s"),
    "pod_rps": (lambda text: within(float(text), 1e-6), "a number above 0"),
    "timezone": (lambda text: ZoneInfo(text).key, "a zone such as Europe/London"),
    "container": (str, "a container's name"),
    "min_cpu": _CPU,
    "max_cpu": _CPU,
    "min_memory": _MEMORY,
    "max_memory": _MEMORY,
}
