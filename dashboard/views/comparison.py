"""The four comparison views: summary, trends, objectives and responses."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Max
from django.shortcuts import get_object_or_404

from controlplane.contracts.comparison import Comparison, Response, Spike
from controlplane.contracts.ownership import CHARTERS
from controlplane.contracts.savings import Savings
from controlplane.contracts.simulation import SimulationResult
from controlplane.contracts.texts import cautions
from controlplane.models import EvaluationRecord, Run
from dashboard import queries, wording
from dashboard.charts.outcomes import frontier_chart
from dashboard.charts.timelines import policy_colour, trends_chart
from dashboard.differences import side_by_side
from dashboard.results import policy_name, read, summarise
from dashboard.views.page import Address, runs_of, view
from evaluation.evaluator import reports
from evaluation.evaluator.outcomes import OUTCOMES

MOST_FAULTS, REACTION_WINDOW = 30, 900


def summary_of(runs: Sequence[Run]) -> dict[str, Any]:
    if len(runs) > 1:
        return {"several": side_by_side(runs)}
    context = _results(runs[0])
    if replay := context["replay"]:
        context["policies"] = [
            (one, policy_name(one.policy), policy_colour(one.policy)) for one in replay.outcomes
        ]
        by_name = {one.policy: one for one in replay.outcomes}
        context["ours"] = next(iter(replay.outcomes), None)  # the one that the verdict is on
        rival = by_name.get("hpa-tuned") or by_name.get("hpa")
        context["rival"] = None if rival is context["ours"] else rival
        context["rival_name"] = rival and policy_name(rival.policy)
        context["doubts"] = cautions(replay.understood)
        context["chart"] = frontier_chart(replay)
    return context


def _results(run: Run) -> dict[str, Any]:
    return {
        "replay": read(run.result, Comparison),
        "savings": read(run.result, Savings),
        "simulation": read(run.result, SimulationResult),
        "assessment": read(run.result, reports.Assessment),
        "sides": _sides(run),
    }


def _sides(run: Run) -> dict[str, Any]:
    """The run's figures as one table for customers and one for the provider, with a row a policy."""
    figures = summarise(run).figures
    sides: dict[str, Any] = {}
    for measure in next(iter(figures.values()), {}):
        side = sides.setdefault(measure.side, {"measures": [], "rows": {policy: [] for policy in figures}})
        side["measures"].append(measure)
        for policy, row in figures.items():
            side["rows"][policy].append(measure.show(row.get(measure)))
    return sides


@view("summary", kinds=("replay",))
def summary(address: Address, run: Run) -> dict[str, Any]:
    runs = runs_of(address) or [run]
    ids = [one.pk for one in runs]
    others = queries.top_runs().filter(kind=run.kind, state=Run.State.FINISHED).exclude(pk__in=ids)[:12]
    return summary_of(runs) | {"ids": ids, "others": [(one, [*ids, one.pk]) for one in others]}


@view("trends", kinds=("replay",))
def trends(address: Address, run: Run) -> dict[str, Any]:
    services = queries.service_names(run)
    service = address["service"] or next(iter(services), None)
    service = service or run.chunks.values_list("service", flat=True).first() or ""
    end = wording.to_datetime(run.chunks.filter(service=service).aggregate(end=Max("end"))["end"])
    runs = runs_of(address) or [run]
    return {
        "services": services,
        "service": service,
        "chart": trends_chart(
            runs, service, address.period(end, "24h" if run.source == Run.Source.LIVE else "all")
        ),
    }


@view("objectives", kinds=("experiment", "replay", "simulate", "assessment"), needs_run=False)
def objectives(address: Address, run: Run | None) -> dict[str, Any]:
    context = _results(run) if run else {}
    records = EvaluationRecord.objects.all()
    if address["record"]:  # a measured experiment has a record, and no run
        chosen = get_object_or_404(records, pk=address["record"])
        context = {"assessment": read(chosen.body, reports.Assessment), "run": chosen.run}
    if assessment := context.get("assessment"):
        context["findings"] = [_finding(one) for one in assessment.comparisons]
    of_roles = records.filter(kind=reports.RoleAssessment.KIND)
    record = (of_roles.filter(run=run).first() if run else None) or of_roles.first()
    if record and (roles := read(record.body, reports.RoleAssessment)):
        context["roles"], context["roles_record"] = roles, record
        context["contributions"] = [
            (one, CHARTERS.get(one.role), _finding(one.comparison))  # type: ignore[call-overload]
            for one in roles.contributions
        ]
    experiments = records.filter(kind=reports.Assessment.KIND).exclude(run__kind="assessment").defer("body")
    return context | {"experiments": experiments[:10]}


def _finding(comparison: reports.Comparison) -> dict[str, Any]:
    outcome, interval = OUTCOMES[comparison.outcome], comparison.interval
    found: dict[str, Any] = {
        "of": comparison,
        "outcome": outcome,
        "candidate": outcome.show(comparison.candidate.mean if comparison.candidate else None),
        "baseline": outcome.show(comparison.baseline.mean if comparison.baseline else None),
        "gain": wording.UNAVAILABLE if comparison.gain is None else outcome.show_gain(comparison.gain),
        "threshold": None if comparison.threshold is None else outcome.show_gain(comparison.threshold),
    }
    if interval:
        reach = 2.2 * max(abs(interval.low), abs(interval.high)) or 1  # zero stands in the middle of the bar
        found["interval"] = outcome.show_range(interval.low, interval.high)
        found["bar"] = {
            "left": round(50 + 100 * interval.low / reach, 1),
            "width": round(100 * (interval.high - interval.low) / reach, 1),
            "tone": "good" if interval.low > 0 else "bad" if interval.high < 0 else "",
        }
    return found


@view("responses", kinds=("replay", "experiment", "simulate"))
def responses(address: Address, run: Run) -> dict[str, Any]:
    context = _results(run)
    if replay := context["replay"]:
        context["spikes"] = [(spike, _answers(spike, replay)) for spike in replay.spikes]
    if simulation := context["simulation"]:
        context["faults"] = [_reaction(run, fault) for fault in simulation.faults[:MOST_FAULTS]]
        context["window"] = REACTION_WINDOW
        context["left_out"] = len(simulation.faults[MOST_FAULTS:])
    if assessment := context["assessment"]:
        context["trials"] = [
            (one, [(assessment.candidate, one.candidate), (assessment.baseline, one.baseline)])
            for one in assessment.responses[:MOST_FAULTS]
        ]
        context["left_out"] = len(assessment.responses[MOST_FAULTS:])
    return context


def _answers(spike: Spike, replay: Comparison) -> list[tuple[str, str, Response, int]]:
    """Each with its failures as a percentage of the worst policy's."""
    worst = max([1.0, *(one.failed_requests for one in spike.responses.values())])
    return [
        (policy_name(name), policy_colour(name), one, round(100 * one.failed_requests / worst))
        for name in (outcome.policy for outcome in replay.outcomes)
        if (one := spike.responses.get(name))
    ]


def _reaction(run: Run, fault: Any) -> dict[str, Any]:
    """The first actions after a fault began: those on its targets, if the targets are services."""
    since, until = wording.to_datetime(fault.start), wording.to_datetime(fault.start + REACTION_WINDOW)
    services = list(run.services.filter(service__in=fault.targets).values_list("service", flat=True))
    actions = run.decisions.filter(queries.seq_range(run, since, until), code="selected").select_related(
        "entry"
    )
    first = (actions.filter(service__in=services) if services else actions).order_by("seq")[:5]
    return {"fault": fault, "since": since, "until": until, "on_targets": bool(services), "actions": first}
