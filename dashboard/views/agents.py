"""Roles A to H: what each may do, what it last said, and how its proposals fared."""

from typing import Any

from controlplane.contracts.cycles import Outcome
from controlplane.contracts.ownership import CHARTERS
from controlplane.models import Run
from dashboard import queries
from dashboard.views.page import Address, view


@view("agents", needs_run=False)
def agents(address: Address, run: Run | None) -> dict[str, Any]:
    stand_ins = run.options.get("baseline") if run and run.kind == "simulate" else None
    cards = [
        {
            "role": role,
            "charter": charter,
            "counts": run.counts.get(role, {}) if run else {},
            "stand_in": isinstance(stand_ins, list) and role in stand_ins,
            "latest": run.proposals.filter(role=role).select_related("decision").order_by("-id")[:2]
            if run
            else [],
        }
        for role, charter in CHARTERS.items()
    ]
    return {
        "cards": cards,
        "outcomes": list(Outcome),
        "questions": queries.four_questions(run) if run else None,
    }
