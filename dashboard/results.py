"""A run's stored result as its struct, and as figures that can stand beside another run's."""

from typing import Any, NamedTuple

import msgspec

from controlplane.contracts.comparison import Comparison
from controlplane.contracts.savings import Savings
from controlplane.contracts.simulation import SimulationResult
from controlplane.models import Run
from dashboard import wording
from evaluation.evaluator.outcomes import OUTCOMES
from evaluation.evaluator.reports import Assessment

_HOMES = {
    "replay": "/comparison/",
    "savings": "/comparison/",
    "simulate": "/",
    "control": "/",
    "experiment": "/comparison/objectives/",
    "assessment": "/comparison/objectives/",
    "tune": "/learning/",
    "train": "/learning/",
}
POLICY_NAMES = {
    "coordinated": "Cloud Orchestrator",
    "hpa": "HPA",
    "hpa-tuned": "Tuned HPA",
    "fixed": "Fixed size",
    "actual": "What really ran",
}


def home_of(run: Run) -> str:
    """The view that has most to say about this run."""
    return f"{_HOMES.get(run.kind, '/run/')}?run={run.pk}"


def read[Result](stored: Any, struct: type[Result]) -> Result | None:
    """None if it is absent, of another kind, or in a shape that this release does not know."""
    try:
        return msgspec.convert(stored, struct)
    except msgspec.ValidationError:
        return None


def policy_name(policy: str) -> str:
    return POLICY_NAMES.get(policy, policy)


class Measure(NamedTuple):
    title: str
    unit: str  # "share" is from 0 to 1
    side: str
    higher_is_better: bool = False

    def show(self, value: float | None) -> str:
        if self.unit == "share":
            return wording.share(value)
        return wording.money(value) if self.unit == "currency" else wording.number(value, self.unit)


# By the field of the result that holds each.
REPLAY_MEASURES = {
    "served_share": Measure("Requests served", "share", "customer", True),
    "failed_requests": Measure("Failed", "requests", "customer"),
    "pod_hours": Measure("Pod time", "pod-hours", "provider"),
    "idle_pod_hours": Measure("Idle", "pod-hours", "provider"),
    "cost": Measure("Cost", "currency", "provider"),
    "changes": Measure("Replica changes", "changes", "provider"),
}
SIMULATION_MEASURES = {
    "good_share": Measure("Good requests", "share", "customer", True),
    "on_time_share": Measure("Batch work on time", "share", "customer", True),
    "customer_cost": Measure("Customer cost", "currency", "customer"),
    "envelope_core_hours": Measure("Envelope", "core-hours", "provider"),
    "allocated_core_hours": Measure("Allocated CPU", "core-hours", "provider"),
    "provider_cost": Measure("Provider cost", "currency", "provider"),
}
SAVINGS_MEASURES = {
    "saved_a_month": Measure("Saved in 30 days", "currency", "provider", True),
    "actual_pods": Measure("Ran on average", "pods", "provider"),
    "pods": Measure("Needed on average", "pods", "provider"),
    "served_share": REPLAY_MEASURES["served_share"],
}
Figures = dict[str, dict[Measure, float | None]]  # by policy


class Summary(NamedTuple):
    run: Run
    figures: Figures
    settings: dict[str, Any]
    workload: Any  # equal for runs that faced the same load; None where that is not known
    basis: str = "modelled"


def summarise(run: Run) -> Summary:
    figures: Figures
    if replay := read(run.result, Comparison):
        figures = {policy_name(one.policy): _figures(one, REPLAY_MEASURES) for one in replay.outcomes}
        setup = msgspec.structs.asdict(replay.setup)
        workload = [setup.pop(name) for name in ("trace_digest", "start", "end", "requests", "missing_hours")]
        durations = {name: wording.duration(setup[name]) for name in ("startup", "warmup", "metric_lag")}
        return Summary(
            run,
            figures,
            run.options | setup | durations | {"slo": wording.objective(replay.setup.slo)},
            workload[:3],
        )
    if simulation := read(run.result, SimulationResult):
        figures = {"Whole cluster": _figures(simulation.totals, SIMULATION_MEASURES)}
        world = (
            simulation.scenario,
            simulation.version,
            simulation.seed,
            simulation.end,
            round(simulation.totals.offered),
            run.options.get("yaml"),
        )
        return Summary(run, figures, run.options | {"seed": simulation.seed}, world)
    if savings := read(run.result, Savings):
        figures = {one.workload: _figures(one, SAVINGS_MEASURES) for one in savings.ranking}
        return Summary(run, figures, run.options, None)
    if assessment := read(run.result, Assessment):
        figures = {"Candidate": {}, "Baseline": {}}
        for one in assessment.comparisons:
            outcome = OUTCOMES[one.outcome]
            measure = Measure(outcome.title, outcome.unit, outcome.side, outcome.higher_is_better)
            for arm, described in (("Candidate", one.candidate), ("Baseline", one.baseline)):
                figures[arm][measure] = described.mean if described else None
        return Summary(run, figures, run.options, (assessment.workload, assessment.seeds), assessment.basis)
    return Summary(run, {}, run.options, None, "")


def _figures(outcome: Any, measures: dict[str, Measure]) -> dict[Measure, float | None]:
    return {measure: getattr(outcome, field) for field, measure in measures.items()}
