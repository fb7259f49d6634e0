"""What one cycle leaves on record."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from controlplane.contracts.journal import Entry
from controlplane.contracts.proposals import Advice, Proposal


class Outcome(StrEnum):
    SELECTED = "selected"
    LOST = "lost"  # to another proposal; it stands for the next observation
    REFUSED = "refused"
    ADVISED = "advised"  # advice to a role, or a sound proposal that we may not carry out


class Verdict(NamedTuple):
    opinion: Proposal | Advice
    outcome: Outcome
    code: str
    reason: str
    first: bool = True  # False when the same proposal is already on record as having lost


@dataclass(slots=True)
class Cycle:
    at: float
    revision: int
    digest: str
    code: str  # "selected", or why there was no action; quiet cycles with one code fold into a span
    reason: str
    verdicts: list[Verdict]  # only those that are news: an unchanged refusal or advice is not repeated
    entry: Entry | None = None
