from typing import Annotated

from msgspec import Meta

from controlplane.contracts.errors import InputError
from controlplane.contracts.experiments import Plan


class Options(Plan, frozen=True, kw_only=True):
    title = "Experiment"

    experiment: Annotated[
        str,
        Meta(
            min_length=1,
            max_length=200,
            description="Its name. With a scenario it is registered first; without, it must be registered.",
        ),
    ]

    def __post_init__(self) -> None:
        usual = Plan()
        changed = any(getattr(self, name) != getattr(usual, name) for name in Plan.__struct_fields__[1:])
        if changed and not self.scenario:
            raise InputError("give a scenario to register an experiment; a registered one cannot be changed")

    @property
    def label(self) -> str:
        return self.experiment
