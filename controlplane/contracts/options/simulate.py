from typing import Annotated, Literal

from msgspec import Meta

from controlplane.contracts.durations import parse_duration
from controlplane.contracts.options import RunOptions
from controlplane.contracts.ownership import RoleName

Bundled = Literal[
    "eight-roles",
    "cascade",
    "crash-loop",
    "flood",
    "full-nodes",
    "memory-leak",
    "noisy-neighbour",
    "outgrown",
    "pipelines",
    "quiet-night",
    "scarcity",
]


class Options(RunOptions, frozen=True, kw_only=True):
    title = "Simulation"
    resumable = True

    scenario: Annotated[Bundled, Meta(description="A bundled scenario.")] = "eight-roles"
    yaml: Annotated[
        str, Meta(description="Your own scenario, in place of a bundled one.", extra={"multiline": True})
    ] = ""
    seed: Annotated[
        Annotated[int, Meta(ge=0, lt=2**32)] | None, Meta(description="In place of the scenario's own seed.")
    ] = None
    duration: Annotated[str | None, Meta(description="In place of the scenario's own, such as 6h.")] = None
    baseline: Annotated[
        tuple[RoleName, ...],
        Meta(description="A role to replace with its plain stand-in."),
    ] = ()
    policy: Annotated[
        Literal["coordinated", "hpa"],
        Meta(description="With hpa, an HPA scales each service and the other roles have their stand-ins."),
    ] = "coordinated"
    hpa_target: Annotated[int, Meta(ge=1, le=100, description="The HPA's CPU target, in per cent.")] = 60
    speed: Annotated[
        float,
        Meta(
            ge=0, description="Simulated seconds for each real one, such as 120 to watch it. 0 is no limit."
        ),
    ] = 0

    def __post_init__(self) -> None:
        if self.duration:
            parse_duration(self.duration)

    @property
    def label(self) -> str:
        return self.title if self.yaml.strip() else self.scenario
