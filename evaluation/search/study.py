"""Optuna proposes settings in rounds, and someone else scores each round.

The sampler is seeded and a round has a fixed size, so a search asks for the same settings every time,
however many workers there are. Resuming is therefore asking again, and finding the scores already stored.
"""

from collections.abc import Callable, Iterator, Sequence

import optuna
from msgspec import inspect, structs
from optuna.distributions import BaseDistribution, FloatDistribution

from controlplane.contracts.fields import fields_in
from controlplane.contracts.search import Score, Trial
from controlplane.policy.replicas import SizingSettings

ROUND = 8
Settings = dict[str, float]


def search(
    trials: int, seed: int, evaluate: Callable[[Sequence[Settings]], list[Score]]
) -> Iterator[list[Trial]]:
    """Yields all trials so far after each round."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=ROUND))
    study.enqueue_trial(structs.asdict(SizingSettings()))
    done: list[Trial] = []
    while len(done) < trials:
        asked = [study.ask(_space()) for _ in range(min(ROUND, trials - len(done)))]
        for trial, score in zip(asked, evaluate([trial.params for trial in asked]), strict=True):
            study.tell(trial, score.value)
            done.append(Trial(number=trial.number, settings=trial.params, score=score))
        yield done


def _space() -> dict[str, BaseDistribution]:
    """The bounds that the settings declare for themselves."""
    space: dict[str, BaseDistribution] = {}
    for field in fields_in(SizingSettings):
        assert isinstance(field.type, inspect.FloatType) and field.type.ge and field.type.le
        space[field.name] = FloatDistribution(field.type.ge, field.type.le, log=True)
    return space
