"""One replay: set the stage, play each policy on it, and compare them."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from controlplane.contracts.comparison import Comparison, FrontierPoint, Setup
from controlplane.contracts.durations import HOUR
from controlplane.contracts.journal import JournalStore
from controlplane.contracts.replay import ACTUAL, RIVALS, ReplaySettings
from controlplane.contracts.texts import counted
from controlplane.contracts.trace import Series, Trace
from controlplane.execution.controller import Recorder
from controlplane.policy.baselines.hpa import HpaSpec
from controlplane.policy.replicas import ReplicaRule
from controlplane.policy.replicas.checked import CheckedRule
from controlplane.simulation.replay import TICK, Stage
from evaluation.replay.manifest import describe, manifest
from evaluation.replay.outcomes import Timeline, outcome_of, served_rates
from evaluation.replay.play import Performance, play_controller
from evaluation.replay.rivals import Tuning, best_fixed, play_hpa, tune_hpa
from evaluation.replay.spikes import find_spikes
from evaluation.replay.staging import set_stage, to_ticks
from evaluation.replay.verdict import Verdict, against_actual, judge

Progress = Callable[[float, str], None]


@dataclass
class Replay:
    """Making one checks the input. `run` does the work, and leaves each policy's timeline here."""

    trace: Trace
    settings: ReplaySettings
    rules: Mapping[str, ReplicaRule] = field(default_factory=dict)  # the stored policies that it names
    timelines: dict[str, Timeline] = field(default_factory=dict, init=False)
    performances: dict[str, Performance] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.stage, self.assumptions = set_stage(self.trace, self.settings)
        self.ours = [policy for policy in self.settings.policies if policy not in RIVALS]
        self._descriptions: dict[str, str] = {}

    def run(
        self,
        progress: Progress = lambda share, note: None,
        recorders: Sequence[Recorder] = (),
        store: JournalStore | None = None,
    ) -> Comparison:
        """The recorders and the store follow the first policy of ours."""
        abandoned, searched = threading.Event(), [0.0]

        def check(share: float) -> None:
            searched[0] = share
            if abandoned.is_set():
                raise CancelledError

        # The search is compiled code that frees the interpreter, so it takes the second core meanwhile.
        with ThreadPoolExecutor(1) as pool:
            search = (
                pool.submit(tune_hpa, self.stage, check) if "hpa-tuned" in self.settings.policies else None
            )
            try:
                for turn, policy in enumerate(self.ours):
                    self._play_ours(
                        policy, turn, progress, () if turn else recorders, None if turn else store
                    )
                while search and not search.done():
                    progress(0.9 + 0.1 * searched[0] if self.ours else searched[0], "Tuning the HPA")
                    abandoned.wait(0.05)
            finally:
                abandoned.set()
        tuning = search.result() if search else None
        self._play_rivals(tuning)
        return self._compare(tuning)

    def series(self, policy: str) -> dict[str, Series]:
        stage, timeline = self.stage, self.timelines[policy]
        columns = {
            "demand": stage.rates,
            "served": served_rates(stage, timeline),
            "capacity": timeline.ready * stage.pod_rps,
            "replicas": timeline.desired.astype(float),
            "ready": timeline.ready.astype(float),
        }
        if performance := self.performances.get(policy):
            columns |= zip(
                ("forecast_low", "forecast_median", "forecast_high"), performance.forecasts, strict=True
            )
        return columns

    def _play_ours(
        self,
        policy: str,
        turn: int,
        progress: Progress,
        recorders: Sequence[Recorder],
        store: JournalStore | None,
    ) -> None:
        def report(share: float) -> None:
            progress(0.9 * (turn + share) / len(self.ours), f"Replaying {policy}")

        rule = None if policy == "coordinated" else self.rules[policy]
        performance = self.performances[policy] = play_controller(self.stage, rule, recorders, store, report)
        description = "A stored policy" if rule else "Cloud Orchestrator, with its defaults"
        if refusals := self._refusals(policy):
            description = "A stored policy that was refused, so sized reactively"
            self.assumptions += refusals
        self._add(policy, performance.timeline, description)

    def _refusals(self, policy: str) -> list[str]:
        rule = self.rules.get(policy)
        return list(rule.refusals.values()) if isinstance(rule, CheckedRule) else []

    def _play_rivals(self, tuning: Tuning | None) -> None:
        stage, policies = self.stage, self.settings.policies
        if "hpa" in policies:
            spec = HpaSpec(
                self.settings.hpa_target, min_replicas=stage.min_replicas, max_replicas=stage.max_replicas
            )
            self._add("hpa", play_hpa(stage, spec), describe(spec))
        if tuning:
            self._add(
                "hpa-tuned", play_hpa(stage, tuning.best), f"{describe(tuning.best)}; chosen in hindsight"
            )
        if "fixed" in policies:
            fixed = best_fixed(stage)
            self._add("fixed", fixed, f"Always {counted(fixed.desired[0], 'pod')}; chosen in hindsight")
        if (actual := _actual_replicas(self.trace, stage)) is not None:
            self._add(ACTUAL, actual, "The replicas that really ran")

    def _add(self, policy: str, timeline: Timeline, description: str) -> None:
        self.timelines[policy], self._descriptions[policy] = timeline, description

    def _compare(self, tuning: Tuning | None) -> Comparison:
        stage, price = self.stage, self.settings.pod_hour_price
        outcomes = {
            policy: outcome_of(stage, timeline, policy, self._descriptions[policy], price)
            for policy, timeline in self.timelines.items()
        }
        frontier = _frontier_points(tuning, price) if tuning else ()
        verdict = Verdict(
            "Only rivals were replayed. Add the policy coordinated for a verdict.", "unavailable"
        )
        if self.ours:
            ours = outcomes[self.ours[0]]
            verdict = judge(ours, outcomes.get("hpa-tuned"), frontier, stage.slo)
            verdict = verdict._replace(sentence=verdict.sentence + against_actual(ours, outcomes.get(ACTUAL)))
            if refusals := self._refusals(ours.policy):
                verdict = Verdict(f"{refusals[0]} So there is no verdict on it.", "unavailable")
        return Comparison(
            verdict=verdict.sentence,
            standing=verdict.standing,
            setup=self._setup(),
            understood=self.trace.notes,
            assumptions=tuple(self.assumptions),
            outcomes=tuple(outcomes.values()),
            idle_ratio=verdict.idle_ratio,
            failed_ratio=verdict.failed_ratio,
            settings_tried=tuning.tried if tuning else 0,
            frontier=frontier,
            manifest=manifest(tuning.best, stage.name, stage.pod_rps) if tuning else None,
            spikes=find_spikes(stage, self.timelines),
        )

    def _setup(self) -> Setup:
        stage = self.stage
        return Setup(
            trace=stage.name,
            trace_digest=self.trace.digest,
            synthetic=self.trace.synthetic,
            start=stage.start,
            end=stage.start + TICK * len(stage.rates),
            warmup=float(stage.history.duration),
            missing_hours=int(np.isnan(stage.rates).sum()) * TICK / HOUR,
            requests=float(np.nansum(stage.rates)) * TICK,
            pod_rps=stage.pod_rps,
            startup=stage.delay * TICK,
            slo=stage.slo,
            min_replicas=stage.min_replicas,
            max_replicas=stage.max_replicas,
            pod_hour_price=self.settings.pod_hour_price,
            signal=self.settings.signal,
            metric_lag=stage.lag * TICK,
        )


def _frontier_points(tuning: Tuning, price: float) -> tuple[FrontierPoint, ...]:
    return tuple(
        FrontierPoint(
            metric="rate" if spec.by_rate else "cpu",
            target=spec.target,
            down_window=spec.down_window,
            min_replicas=spec.min_replicas,
            cost=total.pod_hours * price,
            **total._asdict(),
        )
        for spec, total in tuning.frontier
    )


def _actual_replicas(trace: Trace, stage: Stage) -> Timeline | None:
    if trace.replicas is None:
        return None
    counts = to_ticks(trace.replicas[len(stage.history.rates) :], trace.step)
    known = np.flatnonzero(~np.isnan(counts))
    if not len(known):
        return None
    filled = np.rint(np.interp(np.arange(len(counts)), known, counts[known])).astype(np.int64)
    return Timeline(filled, filled)
