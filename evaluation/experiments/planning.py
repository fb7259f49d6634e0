"""From what a user asks for to a registration that leaves nothing open."""

import re
from collections.abc import Collection

from controlplane.contracts.durations import parse_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.experiments import OutcomeName, Plan
from controlplane.simulation.scenario import Scenario
from controlplane.simulation.scenario_file import dump_scenario
from evaluation.evaluator.outcomes import OUTCOMES
from evaluation.evaluator.registration import Played, Registration, Simulated
from evaluation.experiments.controllers import SIMULATING, code_digest, freeze
from evaluation.ranking.promotion import find_ranker, promoted

# No controller may win by serving less. The first is half the error budget of a 99.9% objective.
USUAL_GUARDS: dict[OutcomeName, float] = {"good_share": 0.0005, "on_time_share": 0.01}
_PROVIDER: set[OutcomeName] = {"allocated_core_hours", "used_core_hours", "cost"}
_OVER_TIME: set[OutcomeName] = {*_PROVIDER, "energy_kwh", "good_share"}


def outcomes_of(scenario: Scenario) -> set[OutcomeName]:
    given: dict[OutcomeName, object] = {
        "good_share": scenario.services,
        "on_time_share": scenario.requests or scenario.dags,
        "fairness": len(scenario.tenants) > 1,
    }
    return _PROVIDER | {outcome for outcome, possible in given.items() if possible}


def draw_up(name: str, plan: Plan, work: Scenario | Played) -> Registration:
    played = isinstance(work, Played)
    in_force = promoted()
    ranker = find_ranker(plan.ranker) if plan.ranker else in_force
    candidate = freeze(plan.candidate, (), ranker, outside=played)
    if plan.ranker and not candidate.ranker:
        raise InputError(f"{plan.candidate} takes no ranker")
    rival = plan.baseline or (plan.candidate if plan.without or plan.ranker else "hpa")
    seeds = range(plan.first_seed, plan.first_seed + plan.seeds)
    if ranker and set(seeds) & set(ranker.provenance.get("seeds", ())):
        raise InputError(
            f"ranker {ranker.name} was trained on some of these seeds; choose another first seed"
        )
    possible = (
        set(OUTCOMES) - {"on_time_share", "fairness"} if isinstance(work, Played) else outcomes_of(work)
    )
    guards = usual_guards(plan.primary, possible) | dict(map(_guard, plan.guard))
    require_outcomes(work.name, {plan.primary, *guards}, possible)
    if plan.seeds == 1 and (whole := sorted({plan.primary, *guards} - _OVER_TIME)):
        raise InputError(
            f"{whole[0]} has one value for a whole run, so its interval needs more than one seed"
        )
    return Registration(
        name=name,
        candidate=candidate,
        baseline=freeze(rival, plan.without, in_force, outside=played),
        workload=work if isinstance(work, Played) else _simulated(work),
        primary=plan.primary,
        margin=_amount(plan.primary, plan.margin),
        guards=guards,
        seeds=tuple(seeds),
        confidence=plan.confidence / 100,
    )


def usual_guards(primary: OutcomeName, possible: Collection[OutcomeName]) -> dict[OutcomeName, float]:
    return {name: most for name, most in USUAL_GUARDS.items() if name in possible and name != primary}


def require_outcomes(workload: str, wanted: set[OutcomeName], possible: set[OutcomeName]) -> None:
    if missing := sorted(wanted - possible):
        raise InputError(f"{workload} cannot give {missing[0]}; it gives {', '.join(sorted(possible))}")


def _simulated(scenario: Scenario) -> Simulated:
    return Simulated(
        name=scenario.name,
        synthetic=scenario.synthetic,
        scenario=dump_scenario(scenario),
        simulator=code_digest(SIMULATING),
    )


def _guard(text: str) -> tuple[OutcomeName, float]:
    written, _, amount = text.partition("=")
    outcome = next((name for name in OUTCOMES if name == written.strip().lower().replace("-", "_")), None)
    if outcome is None or not amount:
        raise InputError(f"a guard is OUTCOME=AMOUNT, with one of {', '.join(OUTCOMES)}; not {text!r}")
    return outcome, _amount(outcome, amount)


def _amount(outcome: OutcomeName, text: str) -> float:
    """A share needs its % sign: a bare 0.1 could be a tenth or a thousandth."""
    unit = OUTCOMES[outcome].unit
    if unit == "s":
        return parse_duration(text, f"an amount of {outcome}")
    written = re.fullmatch(r"\s*(\d{1,12}(?:\.\d*)?|\.\d+)\s*(%?)\s*", text)
    if written is None or (float(written[1]) and bool(written[2]) != (unit == "share")):
        example = "percentage points, such as 0.1%" if unit == "share" else "a plain number, such as 2.5"
        raise InputError(f"give an amount of {outcome} as {example}, not {text!r}")
    return float(written[1]) / (100 if written[2] else 1)
