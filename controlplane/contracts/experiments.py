"""What a user says to register an experiment, or to play a trace as real requests."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from controlplane.contracts.options import RunOptions
from controlplane.contracts.ownership import RoleName

MAX_SEEDS = 1000
OutcomeName = Literal[
    "good_share",
    "on_time_share",
    "fairness",
    "latency_p50",
    "latency_p95",
    "latency_p99",
    "allocated_core_hours",
    "used_core_hours",
    "cost",
    "energy_kwh",
]
SeedCount = Annotated[
    int, Meta(ge=1, le=MAX_SEEDS, description="How many pairs of runs, each with its own seed.")
]
FirstSeed = Annotated[int, Meta(ge=0, le=2**31, description="The seeds count up from this one.")]
Confidence = Annotated[float, Meta(ge=90, le=99.999, description="Of the intervals, in per cent.")]
OwnScenario = Annotated[
    str, Meta(description="Your own scenario, in place of a bundled one.", extra={"multiline": True})
]


class Plan(RunOptions, frozen=True, kw_only=True):
    scenario: Annotated[str | None, Meta(description="The simulated workload, capacity and faults.")] = None
    candidate: Annotated[
        str,
        Meta(max_length=200, description="The policy on trial: coordinated, hpa, hpa:70 or a stored one."),
    ] = "coordinated"
    baseline: Annotated[
        Annotated[str, Meta(max_length=200)] | None,
        Meta(
            description="The policy to beat. Default: hpa, or the candidate's if roles or a ranker differ.",
        ),
    ] = None
    without: Annotated[
        tuple[RoleName, ...], Meta(description="A role whose safe stand-in plays in the baseline.")
    ] = ()
    ranker: Annotated[
        str | None, Meta(description="A stored ranker for the candidate, in place of the promoted one.")
    ] = None
    primary: Annotated[OutcomeName, Meta(description="The outcome that must improve.")] = "good_share"
    margin: Annotated[
        str, Meta(description="The least gain that counts, in the outcome's unit: 0.1%, 50ms or 2.5.")
    ] = "0"
    guard: Annotated[
        tuple[str, ...],
        Meta(
            description="An outcome and the most that it may get worse, such as cost=2.5. "
            "Good requests and deadlines are always guarded."
        ),
    ] = ()
    seeds: SeedCount = 10
    first_seed: FirstSeed = 1
    confidence: Confidence = 95.0


class Playback(msgspec.Struct, frozen=True, kw_only=True):
    skip: Annotated[str, Meta(description="Start this far into the trace, such as 7d.")] = "0"
    duration: Annotated[
        str | None, Meta(description="Play this much of the trace, in its own time. Default: the rest.")
    ] = None
    speed: Annotated[
        float, Meta(ge=0.001, le=1e6, description="Compress time by this factor. Rates stay as they are.")
    ] = 1.0
    peak: Annotated[
        Annotated[float, Meta(gt=0, le=1e6)] | None,
        Meta(description="Scale the rates so that the highest is this many requests a second."),
    ] = None
    even: Annotated[bool, Meta(description="Space requests evenly, and not as a Poisson process.")] = False
    timeout: Annotated[str, Meta(description="After this long a request counts as unfinished.")] = "10s"
