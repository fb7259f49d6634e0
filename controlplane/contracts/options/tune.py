from typing import Annotated

from msgspec import Meta

from controlplane.contracts.errors import InputError
from controlplane.contracts.replay import POLICIES, ReplaySettings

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
        if not 2 <= self.trials <= MOST_TRIALS:
            raise InputError(f"trials must be from 2 to {MOST_TRIALS}")
        if not 0 < len(self.save_as.strip()) <= 100 or self.save_as.lower() in POLICIES:
            raise InputError(
                f"save-as needs a name of up to 100 characters, other than {', '.join(POLICIES)}"
            )
        if self.policy:
            raise InputError("a search tunes the default rule, so it takes no policy")
