import re
from typing import Annotated, Literal

from msgspec import Meta, structs

from controlplane.contracts.errors import insist
from controlplane.contracts.options import RunOptions
from controlplane.contracts.replay import ReplaySettings, check_not_built_in
from controlplane.contracts.reward import DEFAULTS, Thresholds

MOST_CHECKPOINTS = 1000
_TRACE = {"artifact": "trace"}


class Options(RunOptions, frozen=True, kw_only=True):
    title = "Train an agent"

    trace: Annotated[
        int | None, Meta(description="The traffic to learn from. Default: synthetic.", extra=_TRACE)
    ] = None
    test_trace: Annotated[
        int | None, Meta(description="Traffic to test on. Default: the last quarter, held out.", extra=_TRACE)
    ] = None
    algorithm: Annotated[Literal["dqn", "ppo"], Meta(description="From Stable-Baselines3.")] = "dqn"
    steps: Annotated[int, Meta(description="Actions to learn from.")] = 50_000
    save_as: Annotated[str, Meta(description="The stored policy's name. Default: the algorithm's.")] = ""
    start_from: Annotated[
        str, Meta(description="A stored agent or checkpoint whose weights to start from.")
    ] = ""
    checkpoint_every: Annotated[int, Meta(description="Steps between checkpoints.")] = 10_000
    learning_rate: Annotated[float, Meta(description="Of the optimiser.")] = 3e-4
    seed: Annotated[int, Meta(description="The same seed trains the same agent.")] = 0
    pod_rps: Annotated[
        float | None, Meta(description="Requests a second that fill a pod. Default: assumed.")
    ] = None
    startup: Annotated[str, Meta(description="From ordering a pod until it serves.")] = "60s"
    min_replicas: Annotated[int, Meta(description="The fewest pods.")] = 1
    max_replicas: Annotated[int, Meta(description="The most pods.")] = 50
    cpu_low: Annotated[float, Meta(description="The reward's best range of CPU begins here, in percent.")] = (
        20
    )
    cpu_high: Annotated[float, Meta(description="The reward's best range of CPU ends here, in percent.")] = 70

    def __post_init__(self) -> None:
        ReplaySettings(
            pod_rps=self.pod_rps,
            startup=self.startup,
            min_replicas=self.min_replicas,
            max_replicas=self.max_replicas,
        )
        insist(
            (1 <= self.steps <= 10**8, "steps must be from 1 to 100,000,000"),
            (
                self.steps <= self.checkpoint_every * MOST_CHECKPOINTS,
                f"checkpoint-every must be large enough to give {MOST_CHECKPOINTS:,} checkpoints at most",
            ),
            (0 < self.learning_rate <= 1, "learning-rate must be above 0, and 1 at most"),
            (0 <= self.seed < 2**32, "seed must be a whole number from 0 to 4,294,967,295"),
            (0 <= self.cpu_low < self.cpu_high <= 100, "cpu-low must be below cpu-high, within 0 to 100"),
            (
                re.fullmatch(r"[\w.-]{0,60}", self.save_as),
                "save-as takes up to 60 letters, digits, dots and dashes",
            ),
        )
        check_not_built_in(self.save_as)

    @property
    def policy(self) -> str:
        return self.save_as or self.algorithm

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(cpu=structs.replace(DEFAULTS.cpu, target=(self.cpu_low, self.cpu_high)))

    @property
    def source(self) -> str:
        return "synthetic" if self.trace is None else "replay"

    @property
    def label(self) -> str:
        return f"Train {self.policy}"
