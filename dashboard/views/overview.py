"""Which services need attention, and why each has the size that it has."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import Http404

from controlplane.contracts.actions import Scale
from controlplane.contracts.backend import Operation
from controlplane.contracts.journal import WriteState
from controlplane.contracts.savings import Savings
from controlplane.models import Run, ServiceStatus
from dashboard import queries
from dashboard.charts.timelines import service_chart
from dashboard.results import read
from dashboard.views.page import Address, view

Attention = ServiceStatus.Attention


@view("overview")
def overview(address: Address, run: Run) -> dict[str, Any]:
    counts = dict(run.services.order_by().values_list("attention").annotate(Count("pk")))
    services = run.services.order_by("-attention", "service")
    if address["attention"]:
        services = services.filter(attention=address["attention"])
    if address["q"]:
        services = services.filter(service__icontains=address["q"])
    page = Paginator(services, queries.PAGE).get_page(address["page"])
    total = sum(counts.values())
    first = next(iter(page), None)
    return {
        "questions": queries.four_questions(run),
        "total": total,
        "savings": read(run.result, Savings),
        "needing": sum(count for level, count in counts.items() if level > Attention.ADVICE),
        "levels": [(level, counts[level]) for level in reversed(Attention) if level and level in counts],
        "services": page,
        "latest": run.decisions.order_by("-seq").first(),
        "actions": run.decisions.filter(code="selected").select_related("entry").order_by("-seq")[:6],
        "events": run.events.order_by("-seq")[:6],
        "chart": service_chart(run, first, address.period(run.data_at, "24h"))
        if first and total == 1
        else None,
    }


@view("service")
def service(address: Address, run: Run) -> dict[str, Any]:
    status = run.services.filter(service=address["service"] or "").first()
    if status is None:
        raise Http404(f"Run {run.pk} does not list a service called “{address['service'] or ''}”.")
    actions = run.decisions.filter(service=status.service).select_related("entry").order_by("-seq")
    return {
        "status": status,
        "sized": _last_sizing(run, status),
        "chart": service_chart(run, status, address.period(run.data_at, "24h")),
        "proposals": run.proposals.filter(service=status.service)
        .select_related("decision")
        .order_by("-id")[:6],
        "actions": actions[:6],
    }


def _last_sizing(run: Run, status: ServiceStatus) -> Any:
    """Our newest write that landed and set replicas, if that is still the size that the service has."""
    recent = run.decisions.filter(service=status.service).select_related("entry").order_by("-seq")[:200]
    for decision in recent:
        landed = decision.entry if decision.entry and decision.entry.state == WriteState.VERIFIED else None
        operation = read(landed.operation, Operation) if landed else None
        if operation and isinstance(action := operation.proposal.action, Scale):
            return decision if action.replicas == status.replicas else None
    return None
