from controlplane.contracts.options import RunOptions


class Options(RunOptions, frozen=True, kw_only=True):
    """One pair of an experiment's runs."""

    title = "Trial"
    internal = True
    resumable = True

    experiment: str
    registration: str  # its digest
    seed: int

    @property
    def label(self) -> str:
        return f"{self.experiment}, seed {self.seed}"
