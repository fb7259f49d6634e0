from typing import Annotated

from msgspec import Meta

from controlplane.contracts.experiments import Confidence, FirstSeed, OutcomeName, OwnScenario, SeedCount
from controlplane.contracts.options import RunOptions
from controlplane.contracts.ownership import RoleName


class Options(RunOptions, frozen=True, kw_only=True):
    title = "Role assessment"

    role: Annotated[tuple[RoleName, ...], Meta(description="A role to assess. Default: all eight.")] = ()
    scenario: Annotated[
        str | None, Meta(description="One scenario for all roles. Default: the one meant for each.")
    ] = None
    primary: Annotated[
        OutcomeName | None, Meta(description="The outcome. Default: the one that the scenario names.")
    ] = None
    seeds: SeedCount = 10
    first_seed: FirstSeed = 1
    confidence: Confidence = 95.0
    yaml: OwnScenario = ""
