"""Raw measurements of a live cluster, whichever server they came from. Only finite numbers get this far."""

from typing import NamedTuple


class Use(NamedTuple):
    cpu: float
    memory: float | None


class Sample(NamedTuple):
    """Of one pod."""

    at: float
    window: float  # the seconds before `at` over which CPU was averaged
    containers: dict[str, Use]
    warned: bool = False


class Traffic(NamedTuple):
    """Of one service."""

    at: float
    requests: float  # offered, a second
    errors: float | None = None
    latency: float | None = None
    warned: bool = False
