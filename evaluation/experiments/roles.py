"""Each role's contribution: the whole team against the same team with that role's safe stand-in."""

from collections.abc import Mapping
from typing import get_args

from controlplane.contracts.errors import InputError
from controlplane.contracts.experiments import OutcomeName, Plan
from controlplane.contracts.options.assessment import Options
from controlplane.contracts.ownership import Role, RoleName
from controlplane.simulation.scenario import Scenario
from controlplane.simulation.scenario_file import bundled_names, load_scenario, scenario_from
from evaluation.evaluator.registration import Registration
from evaluation.evaluator.reports import Assessment, Contribution, RoleAssessment
from evaluation.experiments.planning import draw_up

ROLES: tuple[RoleName, ...] = get_args(RoleName)
_SHOWN_BY: dict[str, OutcomeName] = {
    "good_share": "good_share",
    "on_time_share": "on_time_share",
    "provider_cost": "cost",
}


def plan_roles(options: Options, prefix: str) -> dict[RoleName, Registration]:
    roles = [role for role in ROLES if role in (options.role or ROLES)]
    # Bonferroni: with each interval this much wider, all of them hold together at the confidence asked for.
    confidence = 100 - (100 - options.confidence) / len(roles)
    shared = scenario_from(options.scenario or "", options.yaml) if options.scenario or options.yaml else None
    registrations = {}
    for role in roles:
        scenario = shared or _meant_for(Role(role))
        usual: OutcomeName = "good_share" if scenario.services else "on_time_share"
        plan = Plan(
            without=(role,),
            primary=options.primary or (_SHOWN_BY[scenario.shows.outcome] if scenario.shows else usual),
            seeds=options.seeds,
            first_seed=options.first_seed,
            confidence=confidence,
        )
        registrations[role] = draw_up(f"{prefix}, role {role}", plan, scenario)
    return registrations


def sum_up(assessments: Mapping[RoleName, Assessment], confidence: float) -> RoleAssessment:
    contributions = tuple(
        Contribution(
            role=role,
            scenario=assessment.workload,
            experiment=assessment.name,
            verdict=assessment.verdict,
            summary=assessment.summary,
            comparison=assessment.comparisons[0],
        )
        for role, assessment in assessments.items()
    )
    unproven = [one.role for one in contributions if one.verdict != "accepted"]
    summary = (
        f"{len(contributions) - len(unproven)} of {len(contributions)} roles beat their stand-ins (modelled)."
    )
    return RoleAssessment(
        confidence=confidence,
        seeds=next(iter(assessments.values())).seeds,
        contributions=contributions,
        summary=summary + (f" Not shown for {', '.join(unproven)}." if unproven else ""),
    )


def _meant_for(role: Role) -> Scenario:
    for scenario in map(load_scenario, bundled_names()):
        if scenario.shows and scenario.shows.role is role:
            return scenario
    raise InputError(f"no bundled scenario is meant for role {role}; name one")
