"""The evaluator's reports, for the terminal."""

from controlplane.adapters.terminal import print_notes, print_table, say
from controlplane.contracts.ownership import CHARTERS, Role
from evaluation.evaluator.evidence import totals_of
from evaluation.evaluator.outcomes import OUTCOMES
from evaluation.evaluator.reports import Assessment, Comparison, LedgerReport, RoleAssessment

MOST_TENANTS = 10


def ledger_summary(report: LedgerReport) -> str:
    return (
        f"{report.good:,} of {report.offered:,} were answered within {report.latency_slo * 1000:g} ms: "
        f"{OUTCOMES['good_share'].show(report.good_share)}. {report.late:,} were late, {report.rejected:,} "
        f"rejected, {report.failed:,} failed and {report.unfinished:,} unfinished."
    )


def print_ledger(report: LedgerReport) -> None:
    rows = []
    for name, value in totals_of(report).items():
        never = value is None and name.startswith("latency") and report.good_share is not None
        rows.append((OUTCOMES[name].title, "never answered" if never else OUTCOMES[name].show(value)))
    print_notes(report.notes)
    print_table(("Outcome", "Measured"), rows)
    if len(report.tenants) > 1:
        worst = report.tenants[:MOST_TENANTS]
        which = "Tenant" if len(worst) == len(report.tenants) else f"Worst of {len(report.tenants):,} tenants"
        print_table(
            (which, "Offered", "Good requests"),
            [(one.tenant, f"{one.offered:,}", f"{one.good_share:.3%}") for one in worst],
        )
    seal = "The ledger matches its seal." if report.sealed else "The ledger has no seal to check it by."
    say(seal, *report.doubts, ledger_summary(report))


def print_assessment(assessment: Assessment) -> None:
    synthetic = " (synthetic)" if assessment.synthetic else ""
    say(
        f"{assessment.name}: {assessment.candidate} against {assessment.baseline}, "
        f"on {assessment.workload}{synthetic}",
        f"Registration {assessment.registration}",
    )
    shown = [one for one in assessment.comparisons if one.finding or one.candidate or one.baseline]
    rows = [
        (OUTCOMES[one.outcome].title, *figures(one), f"{one.purpose} {one.finding}" if one.finding else "")
        for one in shown
    ]
    print_table(("Outcome", "Candidate", "Baseline", "Gain", "Interval", "Test"), rows)
    if interval := assessment.comparisons[0].interval:
        say(f"Gains are the candidate's. Intervals: {100 * interval.confidence:.4g}%, {interval.method}.")
    say(*assessment.doubts[1:], assessment.summary)


def print_roles(report: RoleAssessment) -> None:
    rows = [
        (
            f"{one.role} {CHARTERS[Role(one.role)].title}",
            one.scenario,
            OUTCOMES[one.comparison.outcome].title,
            *figures(one.comparison),
            one.verdict,
        )
        for one in report.contributions
    ]
    print_table(("Role", "Scenario", "Outcome", "With it", "Stand-in", "Gain", "Interval", "Verdict"), rows)
    say(
        *(f"{one.role}: {one.summary}" for one in report.contributions if one.verdict != "accepted"),
        f"The intervals hold together at {report.confidence:.0%}, over {len(report.seeds)} seeds.",
        report.summary,
    )


def figures(comparison: Comparison) -> tuple[str, ...]:
    """The candidate's mean, the baseline's, the gain and its interval."""
    outcome, interval = OUTCOMES[comparison.outcome], comparison.interval
    return (
        *(outcome.show(arm.mean if arm else None) for arm in (comparison.candidate, comparison.baseline)),
        "" if comparison.gain is None else outcome.show_gain(comparison.gain),
        outcome.show_range(interval.low, interval.high) if interval else "",
    )
