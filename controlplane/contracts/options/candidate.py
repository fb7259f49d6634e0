from typing import Literal

from controlplane.contracts.replay import ReplaySettings


class Options(ReplaySettings, frozen=True, kw_only=True):
    title = "Search trial"
    resumable = True
    internal = True

    trace: int
    period: Literal["validation", "test"]
    settings: dict[str, float]
    version: str  # a digest of the deciding code, so that another version's scores are never reused
