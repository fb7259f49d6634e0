"""All that an experiment fixes before its first run. Its digest is its identity."""

import hashlib
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from controlplane.contracts.errors import InputError
from controlplane.contracts.experiments import MAX_SEEDS, OutcomeName
from evaluation.evaluator.outcomes import Basis
from evaluation.evaluator.reports import Arm, Report

Seed = Annotated[int, Meta(ge=0, lt=2**32)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]
Confidence = Annotated[float, Meta(ge=0.9, lt=1)]


def digest_of(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


class Frozen(Report, frozen=True, kw_only=True):
    """A controller, as it was when the experiment was registered."""

    name: str
    code: str  # digest of the product's deciding code, or what the user says identifies an outside system
    policy: str = "coordinated"  # a built-in policy's name, or a stored one's digest
    without: tuple[str, ...] = ()  # roles whose safe stand-in plays
    ranker: str | None = None  # digest of a stored ranker

    @property
    def digest(self) -> str:
        return digest_of(msgspec.structs.replace(self, name=""))


class Simulated(Report, frozen=True, kw_only=True, tag="simulated"):
    name: str
    synthetic: bool
    scenario: str  # its YAML: the work, the capacity and the schedule of faults
    simulator: str  # digest of its code


class Played(Report, frozen=True, kw_only=True, tag="played"):
    """Real requests, which the generator plays against each arm."""

    name: str
    synthetic: bool
    step: float
    rates: tuple[float, ...]  # requests a second, as played
    even: bool = False
    latency_slo: float
    timeout: float
    cpu_price: float | None = None
    capacity: str  # the user's own words: the product neither provides nor checks these two
    faults: str


class Registration(Report, frozen=True, kw_only=True):
    KIND = "registration"
    format: Literal[1] = 1
    name: str
    candidate: Frozen
    baseline: Frozen
    workload: Simulated | Played
    primary: OutcomeName
    margin: Amount  # the least gain that counts, in the outcome's unit
    guards: dict[OutcomeName, Amount]  # the most that each may get worse
    seeds: tuple[Seed, ...]
    confidence: Confidence = 0.95

    def __post_init__(self) -> None:
        if not 0 < len(self.seeds) <= MAX_SEEDS or len(set(self.seeds)) < len(self.seeds):
            raise InputError(f"an experiment takes from 1 to {MAX_SEEDS:,} seeds, each once")
        if self.primary in self.guards:
            raise InputError(f"{self.primary} is the primary outcome, so it cannot be a guard too")

    @property
    def digest(self) -> str:
        return digest_of(self)

    @property
    def basis(self) -> Basis:
        return "measured" if isinstance(self.workload, Played) else "modelled"

    def controller(self, arm: Arm) -> Frozen:
        return self.candidate if arm == "candidate" else self.baseline
