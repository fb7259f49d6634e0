"""A replay's result, or a namespace's ranking, for the terminal."""

from controlplane.adapters.terminal import print_notes, print_table, say
from controlplane.contracts.comparison import Comparison, PolicyOutcome
from controlplane.contracts.durations import format_duration
from controlplane.contracts.savings import Saving, Savings
from controlplane.contracts.texts import percent

_COLOURS = {"win": "bold green", "loss": "bold red"}


def print_comparison(comparison: Comparison) -> None:
    setup = comparison.setup
    scored = (
        f"Scored: {format_duration(setup.end - setup.start)}, {setup.requests:,.0f} requests. "
        f"A pod starts in {format_duration(setup.startup)} and costs {setup.pod_hour_price:g} an hour. "
        "All figures are modelled."
    )
    say(f"{setup.trace}{' (synthetic)' if setup.synthetic else ''}", style="bold")
    print_notes((*comparison.understood, *comparison.assumptions, scored))
    headings = ("Policy", "Served", "Objective", "Pod-hours", "Idle pod-hours", "Cost", "Changes")
    print_table(headings, map(_outcome_row, comparison.outcomes), names=1)
    print_notes((f"{one.policy}: {one.description}." for one in comparison.outcomes), style="dim")
    say("", comparison.verdict, style=_COLOURS.get(comparison.standing, "bold"))


def _outcome_row(one: PolicyOutcome) -> tuple[str, ...]:
    amounts = f"{one.pod_hours:,.1f}", f"{one.idle_pod_hours:,.1f}", f"{one.cost:,.2f}", f"{one.changes:,}"
    return one.policy, percent(one.served_share), "met" if one.slo_met else "missed", *amounts


def print_savings(savings: Savings) -> None:
    say(savings.namespace, style="bold")
    print_notes((*savings.assumptions, "All figures are modelled."))
    headings = ("Workload", "Pods ran", "Served", "Pods needed", "Would serve", "Saved in 30 d", "Run")
    print_table(headings, map(_saving_row, savings.ranking), names=1)
    print_notes(f"{one.workload}: {caution}" for one in savings.ranking for caution in one.cautions)
    print_notes(f"{one.workload}: Skipped: {one.reason}" for one in savings.skipped)
    say("", savings.verdict, style="bold")


def _saving_row(one: Saving) -> tuple[str, ...]:
    ran = f"{one.actual_pods:,.1f}", percent(one.actual_served_share)
    needed = f"{one.pods:,.1f}", percent(one.served_share)
    return one.workload, *ran, *needed, f"{one.saved_a_month:,.2f}", str(one.run or "-")
