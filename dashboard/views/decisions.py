"""One row for each cycle, which opens to its whole story, and the proposals and events behind them."""

from typing import Any

from django.db.models import Case, Q, QuerySet, When

from controlplane.contracts.cycles import Outcome
from controlplane.contracts.ownership import CHARTERS
from controlplane.models import Decision, Event, Run
from dashboard import queries
from dashboard.views.page import Address, view

SHOWN = {
    "": "Everything",
    "actions": "Actions",
    "troubled": "Failed or unresolved",
    "events": "Events",
    "proposals": "Proposals",
}
STORY_PROPOSALS = 40


@view("decisions")
def decisions(address: Address, run: Run) -> dict[str, Any]:
    if address.open and not address["before"] and run.seq - max(address.open) >= queries.PAGE:
        address.values["before"] = max(address.open) + 1  # a shared address still leads to its open row
    listing_proposals = address["show"] == "proposals"
    key = "id" if listing_proposals else "seq"
    tables = [_proposals(address, run)] if listing_proposals else _timeline(address, run)
    page = queries.newest(tables, key, address["before"])
    for row in page.rows:
        row.key, row.is_event = getattr(row, key), isinstance(row, Event)
        if isinstance(row, Decision) and row.seq in address.open:
            row.story = _story(row)  # type: ignore[attr-defined]
    newer = {f"{key}__gte": address["before"]}
    return {
        "shown": SHOWN,
        "charters": CHARTERS,
        "outcomes": list(Outcome),
        "rows": page,
        "before": address["before"],
        "has_newer": address["before"] and any(table.filter(**newer).exists() for table in tables),
    }


def _given(address: Address, *names: str) -> Q:
    return Q(**{name: address[name] for name in names if address[name]})


def _between(address: Address, run: Run) -> Q:
    since, until = address.period(run.data_at)
    return Q(**{lookup: at for lookup, at in (("at__gte", since), ("at__lte", until)) if at})


def _proposals(address: Address, run: Run) -> QuerySet[Any]:
    wanted = _given(address, "service", "role", "outcome") & _between(address, run)
    return run.proposals.filter(wanted).select_related("decision")


def _timeline(address: Address, run: Run) -> list[QuerySet[Any]]:
    events = run.events.filter(_given(address, "service"), _between(address, run))
    if address["show"] == "events":
        return [events]
    period = queries.seq_range(run, *address.period(run.data_at))
    cycles: QuerySet[Decision] = run.decisions.all()
    if address["show"] == "troubled":
        cycles = Decision.objects.filter(entry__in=_troubled_writes(address, run, period))
    elif address["show"] == "actions" and not (address["service"] or address["role"]):
        cycles = cycles.filter(code="selected")
    cycles = cycles.filter(period, _given(address, "service", "role")).select_related("entry")
    return [cycles] if address["show"] or address["role"] else [cycles, events]


def _troubled_writes(address: Address, run: Run, period: Q) -> list[int]:
    """Those around this page. They are found from the journal's side, whose ids rise with `seq`."""
    writes = run.journal.filter(_given(address, "service"))
    if address["role"]:
        writes = writes.filter(operation__proposal__owner=address["role"])
    tables = [writes.filter(state=state) for state in queries.TROUBLED]
    sent = run.decisions.filter(period, code="selected", seq__lt=address["before"] or run.seq + 1)
    last = sent.exclude(entry=None).order_by("-seq").values_list("entry", flat=True).first() or 0
    page = queries.newest(tables, "id", last + 1, queries.PAGE + 1).rows
    # The newest of all too, by which the page knows that there are newer rows.
    return [entry.pk for entry in (*page, *queries.newest(tables, "id", None, 1).rows)]


def _story(decision: Decision) -> dict[str, Any]:
    winner_first = Case(When(outcome=Outcome.SELECTED, then=0), default=1)
    proposals = list(decision.proposals.order_by(winner_first, "id")[:STORY_PROPOSALS])
    cited = proposals[0].body.get("parents") if proposals and isinstance(proposals[0].body, dict) else None
    advice = decision.run.proposals.filter(ref__in=cited[:STORY_PROPOSALS] if isinstance(cited, list) else [])
    return {
        "proposals": proposals,
        "left_out": decision.proposals.count() - len(proposals),
        "advice": [one for one in advice[:STORY_PROPOSALS] if one not in proposals],
        "raw": {"decision": decision.pk, "proposals": [one.body for one in proposals]},
    }
