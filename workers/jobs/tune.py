from collections.abc import Sequence
from importlib.metadata import version
from typing import Literal

import msgspec
from msgspec.structs import asdict, replace

from controlplane.contracts.errors import InputError
from controlplane.contracts.forecast import Provenance
from controlplane.contracts.options import candidate
from controlplane.contracts.options.tune import Options
from controlplane.contracts.replay import ReplaySettings
from controlplane.contracts.search import Score, Study
from controlplane.models import Run
from controlplane.policy.replicas.checked import SETTINGS_SCHEMA
from controlplane.records import runs
from controlplane.records.artifacts import load_trace, save_artifact
from controlplane.simulation.replay import TICK
from evaluation.experiments.controllers import DECIDING, code_digest
from evaluation.replay.stored import POLICY
from evaluation.search.objective import OBJECTIVE, span, split
from evaluation.search.study import Settings, search
from workers.job import Job

Period = Literal["validation", "test"]
CLEAR_GAIN = 0.02


def execute(job: Job, options: Options) -> Study:
    trace = load_trace(options.trace)
    validation, test = split(trace, options)
    job.update(source=Run.Source.SYNTHETIC if trace.synthetic else Run.Source.REPLAY)
    for orphan in job.run.children.filter(state__in=Run.ACTIVE):  # of an attempt whose worker died
        runs.cancel(orphan)
    judge = Judge(job, options)
    study = Study(
        trace=trace.name, objective=OBJECTIVE, validation=span(validation), test=span(test), trials=()
    )
    for trials in search(options.trials, options.seed, lambda round_: judge.score("validation", round_)):
        study = replace(study, trials=tuple(trials), reused=judge.reused)
        job.update(result=study)

    default, winner = study.trials[0], min(study.trials, key=lambda trial: trial.score.value)
    finalists = [default.settings, winner.settings]
    earlier = sum(settings not in finalists for settings, _ in judge.stored("test"))
    default_test, winner_test = judge.score("test", finalists)
    if not job.run.artifacts.exists():
        provenance = Provenance(
            digest=trace.digest,
            start=trace.start,
            end=test.start,
            schema=SETTINGS_SCHEMA,
            horizon=validation.delay * TICK,
            versions={name: version(name) for name in ("cloud-orchestrator", "optuna")},
        )
        save_artifact(POLICY, options.save_as, msgspec.json.encode(winner.settings), provenance, job.run)
    return replace(
        study,
        winner=winner.number,
        default_test=default_test,
        winner_test=winner_test,
        earlier_winners=earlier,
        policy=options.save_as,
        verdict=_verdict(winner.number, default_test, winner_test),
    )


class Judge:
    """Scores settings in child runs. What any earlier run has scored is never scored again."""

    def __init__(self, job: Job, options: Options) -> None:
        self.reused = 0
        self._job = job
        self._asked, self._total = 0, options.trials + 2
        self._common = {
            name: value for name, value in asdict(options).items() if name in ReplaySettings.__struct_fields__
        }
        self._common |= {"trace": options.trace, "version": code_digest(DECIDING)}

    def stored(self, period: Period) -> list[tuple[Settings, Score]]:
        same = msgspec.json.decode(msgspec.json.encode(self._common | {"period": period}))
        finished = Run.objects.filter(
            kind="candidate", state=Run.State.FINISHED, imported=False, options__trace=same["trace"]
        )
        return [
            (options["settings"], msgspec.convert(result, Score))
            for options, result in finished.values_list("options", "result")
            if same.items() <= options.items()
        ]

    def score(self, period: Period, wanted: Sequence[Settings]) -> list[Score]:
        known = {_key(settings): score for settings, score in self.stored(period)}
        new = {_key(settings): settings for settings in wanted if _key(settings) not in known}
        self.reused += len(wanted) - len(new)
        before, self._asked = self._asked, self._asked + len(wanted)
        children = [candidate.Options(**self._common, period=period, settings=one) for one in new.values()]
        share = (before / self._total, self._asked / self._total)
        for key, child in zip(
            new, self._job.fan_out(children, f"Replaying the {period} period", share), strict=True
        ):
            if child.state != Run.State.FINISHED:
                self._job.progress(share[0])  # a cancelled search ends as cancelled
                raise InputError(f"trial run {child.pk} ended as {child.state}. {child.error}".strip())
            known[key] = msgspec.convert(child.result, Score)
        return [known[_key(settings)] for settings in wanted]


def _key(settings: Settings) -> tuple[tuple[str, float], ...]:
    return tuple(sorted(settings.items()))


def _verdict(winner: int, default: Score, tuned: Score) -> str:
    if not winner:
        return "No trial beat the default settings on the validation period."
    if tuned.value < (1 - CLEAR_GAIN) * default.value:
        gain = 1 - tuned.value / default.value
        return f"On the test period, the winner scored {gain:.0%} better than the defaults."
    return "The winner's lead did not last into the test period. Keep the defaults."
