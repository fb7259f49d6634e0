from typing import Annotated

from msgspec import Meta

from controlplane.contracts.experiments import OutcomeName, OwnScenario
from controlplane.contracts.options import RunOptions


class Options(RunOptions, frozen=True, kw_only=True):
    title = "Ranker training"

    ranker: Annotated[str, Meta(min_length=1, max_length=200, description="The name to store it under.")]
    scenario: Annotated[str, Meta(description="A scenario in which proposals compete.")] = "full-nodes"
    primary: Annotated[OutcomeName, Meta(description="The outcome to improve.")] = "good_share"
    rounds: Annotated[int, Meta(ge=1, le=100, description="Of trying rankers and fitting to the best.")] = 4
    tries: Annotated[int, Meta(ge=4, le=200, description="Rankers to try in each round.")] = 16
    seed: Annotated[int, Meta(ge=0, le=1000, description="Of the training's own randomness.")] = 0
    yaml: OwnScenario = ""
