"""Writes whose outcome is open, the run's journal, and what the evaluator found."""

from typing import Any

from django.core.paginator import Paginator

from controlplane.contracts.journal import WriteState
from controlplane.models import EvaluationRecord, Run
from controlplane.records.journal import unresolved_entries
from dashboard import queries
from dashboard.views.page import Address, view

SHOWN = {"": "All", "attempted": "Attempted", "verified": "Verified", "troubled": "Failed or unresolved"}
_STATES: dict[str, list[WriteState]] = {
    "verified": [WriteState.VERIFIED],
    "troubled": queries.TROUBLED,
    "attempted": queries.SENT,
}


@view("evidence", needs_run=False)
def evidence(address: Address, run: Run | None) -> dict[str, Any]:
    records = EvaluationRecord.objects.select_related("run").defer("run__result", "run__prediction")
    if address["kind"] == "measured":
        records = records.filter(basis=EvaluationRecord.Basis.MEASURED)
    context: dict[str, Any] = {
        "shown": SHOWN,
        "unresolved": unresolved_entries().order_by("id")[: queries.PAGE],
        "records": Paginator(records, 15).get_page(address["page"]),
    }
    if run:
        states = _STATES.get(address["show"])
        # One read for each state, because each is in order in the index and their union is not.
        tables = [run.journal.filter(state=state) for state in states] if states else [run.journal.all()]
        context["journal"] = queries.newest(tables, "id", address["before"], 15)
        context["questions"] = queries.four_questions(run)
    return context
