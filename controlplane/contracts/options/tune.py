from typing import Annotated

from msgspec import Meta

from controlplane.contracts.errors import insist
from controlplane.contracts.replay import ReplaySettings, check_not_built_in

MOST_TRIALS = 2000


class Options(ReplaySettings, frozen=True, kw_only=True):
    title = "Policy search"
    resumable = True

    trace: Annotated[int, Meta(description="The traffic to tune on.", extra={"artifact": "trace"})]
    save_as: Annotated[str, Meta(description="The name under which the winner is stored.")] = "tuned"
    trials: Annotated[int, Meta(description="How many settings to try, the default ones included.")] = 24
    seed: Annotated[int, Meta(description="Of the search.", ge=0, le=2**32 - 1)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        insist(
            (2 <= self.trials <= MOST_TRIALS, f"trials must be from 2 to {MOST_TRIALS}"),
            (0 < len(self.save_as.strip()) <= 100, "save-as needs a name of up to 100 characters"),
            (not self.policy, "a search tunes the default rule, so it takes no policy"),
        )
        check_not_built_in(self.save_as)
