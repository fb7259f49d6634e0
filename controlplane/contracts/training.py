"""The result of training an agent. Rewards are means over steps."""

from controlplane.contracts.entities import Record


class CurvePoint(Record, frozen=True, kw_only=True):
    """The steps since the point before, exploration included."""

    step: int
    reward: float
    parts: dict[str, float]  # by the fields of `reward.Breakdown`


class TrainingResult(Record, frozen=True, kw_only=True):
    """Saved as it grows, so a run that is under way or was stopped has one too."""

    algorithm: str
    steps: int
    curve: tuple[CurvePoint, ...]
    checkpoints: tuple[str, ...]  # names of stored policies
    policy: str | None = None  # the finished agent's name
    tested_on: str | None = None  # load that it has not trained on
    rewards: dict[str, float] = {}  # there, of "agent", "random" and "do-nothing"
