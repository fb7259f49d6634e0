"""The kinds of number in a scenario. In a file, durations and sizes carry a unit; here they are plain."""

from typing import Annotated

from msgspec import Meta

from controlplane.contracts.actions import MIB
from controlplane.contracts.durations import DAY
from controlplane.contracts.entities import Record

GIB = 1024 * MIB
DURATION, SIZE = {"unit": "duration"}, {"unit": "size"}

Name = Annotated[str, Meta(pattern=r"^\w[\w.-]*\Z", max_length=200)]
Seconds = Annotated[float, Meta(ge=0, le=400 * DAY, extra=DURATION)]
Span = Annotated[float, Meta(ge=0.001, le=400 * DAY, extra=DURATION)]
Bytes = Annotated[float, Meta(ge=0, le=2**50, extra=SIZE)]
Capacity = Annotated[float, Meta(ge=1, le=2**50, extra=SIZE)]
Cores = Annotated[float, Meta(ge=0.001, le=1e7, extra={"unit": "cores"})]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Positive = Annotated[float, Meta(ge=1e-6, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Whole = Annotated[int, Meta(ge=0, le=100_000)]


class Spec(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A part of a scenario."""
