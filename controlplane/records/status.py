"""Each service's present state, read off the controller's board."""

from collections.abc import Iterator

from controlplane.contracts.actions import Scale
from controlplane.contracts.cycles import Outcome
from controlplane.contracts.entities import Service
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Hold, Proposal
from controlplane.models import Run, ServiceStatus
from controlplane.policy.board import Board
from controlplane.policy.situation import Situation
from controlplane.records.times import moment

Attention = ServiceStatus.Attention
_STATUS_FIELDS = [
    field.name for field in ServiceStatus._meta.fields if field.name not in ("id", "run", "service")
]


def open_incidents(board: Board) -> dict[tuple[str, str], Hold]:
    """By service, or other subject, and the incident's name."""
    return {(subject, name): hold for _, subject, name, hold in board.incidents()}


def advised_scales(board: Board) -> dict[str, Proposal]:
    """Replica changes that we would make, and may not."""
    proposals = (
        verdict.opinion for verdict in board.standing_proposals() if verdict.outcome is Outcome.ADVISED
    )
    return {
        one.action.name: one
        for one in proposals
        if isinstance(one, Proposal) and isinstance(one.action, Scale)
    }


def save_statuses(run: Run, situation: Situation, board: Board) -> None:
    services = situation.snapshot.services
    incidents = {service: hold for (service, _), hold in open_incidents(board).items()}
    advice = advised_scales(board)
    rows = [
        _status(run, one, situation, board, incidents.get(name), advice.get(name))
        for name, one in services.items()
    ]
    ServiceStatus.objects.bulk_create(
        rows,
        batch_size=500,
        update_conflicts=True,
        unique_fields=["run", "service"],
        update_fields=_STATUS_FIELDS,
    )
    if gone := set(run.services.values_list("service", flat=True)) - services.keys():
        run.services.filter(service__in=gone).delete()


def _status(
    run: Run,
    service: Service,
    situation: Situation,
    board: Board,
    incident: Hold | None,
    advice: Proposal | None,
) -> ServiceStatus:
    usage = service.measured(situation.snapshot.at)
    attention, problem = next(_problems(service, situation, incident, advice), (Attention.NONE, ""))
    return ServiceStatus(
        run=run,
        service=service.name,
        tenant=service.tenant,
        mode=service.mode,
        attention=attention,
        problem=problem,
        reason=_reason_for_size(service, board),
        replicas=service.replicas,
        ready=service.ready,
        advised=replicas_of(advice),
        demand=usage.demand if usage else None,
        capacity=service.ready * service.pod_capacity,
        unit=service.unit,
        scaler=service.scaler or "",
        has_net=service.has_net,
        notes=list(service.notes),
        measured_at=moment(service.usage.at) if service.usage else None,
    )


def _problems(
    service: Service, situation: Situation, incident: Hold | None, advice: Proposal | None
) -> Iterator[tuple[Attention, str]]:
    """Worst first."""
    if operation := situation.guards.blocked.get(service.key):
        yield Attention.UNRESOLVED, f"Write {operation} is unresolved, and blocks further changes."
    if incident:
        yield Attention.INCIDENT, incident.reason
    usage = service.measured(situation.snapshot.at)
    capacity = service.ready * service.pod_capacity
    if usage is None or usage.demand is None:
        if service.replicas:
            yield Attention.NO_DATA, "There is no fresh measurement of its load, so it is never shrunk."
    elif usage.saturated or usage.demand > capacity:
        yield (
            Attention.OVERLOADED,
            f"Its load is {usage.demand:.3g} {service.unit}; ready pods serve {capacity:.3g}.",
        )
    if advice:
        yield Attention.ADVICE, f"{advice.action}."


def _reason_for_size(service: Service, board: Board) -> str:
    seat = (Role.SIZING, service.name)
    standing = [
        f"{verdict.opinion.reason} {verdict.reason}"
        for verdict in board.set_aside.get(seat, {}).values()
        if isinstance(verdict.opinion, Proposal)
    ]
    return " ".join([*standing, *(hold.reason for hold in board.holds.get(seat, ()))])


def replicas_of(advice: Proposal | None) -> int | None:
    return advice.action.replicas if advice and isinstance(advice.action, Scale) else None
