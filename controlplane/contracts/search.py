"""What a search of the sizing rule's settings found. All figures are modelled."""

from msgspec import Struct


class Score(Struct, frozen=True, kw_only=True):
    value: float  # of the objective; lower is better
    served_share: float
    idle_pods: float
    changes_a_day: float


class Trial(Struct, frozen=True, kw_only=True):
    number: int  # trial 0 has the default settings
    settings: dict[str, float]
    score: Score  # on the validation period


class Study(Struct, frozen=True, kw_only=True):
    """A run's result. While it runs, only the trials so far are there."""

    trace: str
    objective: str  # in words
    validation: tuple[float, float]  # Unix times
    test: tuple[float, float]
    trials: tuple[Trial, ...]
    reused: int = 0  # trials that an earlier, stopped attempt had finished
    winner: int | None = None  # its number
    default_test: Score | None = None
    winner_test: Score | None = None
    earlier_winners: int = 0  # others that have seen this test period; each makes it a weaker witness
    policy: str | None = None  # the name under which the winner is stored
    verdict: str = ""
