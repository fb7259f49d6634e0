"""What a role may look at, and the interface that it fills."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

from controlplane.contracts.actions import Action
from controlplane.contracts.entities import Entity, Service
from controlplane.contracts.forecast import Forecast, Risk
from controlplane.contracts.guards import Guards
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import PROPOSAL_LIFETIME, Advice, Opinion, Proposal
from controlplane.contracts.snapshot import Changes, Snapshot


@dataclass(slots=True)
class Situation:
    snapshot: Snapshot
    guards: Guards
    forecasts: Mapping[str, Forecast] = field(default_factory=dict)  # by service name
    risks: Mapping[str, Risk] = field(default_factory=dict)  # by entity key
    advice: dict[tuple[Role, str], list[Advice]] = field(default_factory=dict)  # by recipient and service
    ids: Iterator[int] = field(default_factory=lambda: count(1))

    def advice_for(self, role: Role, service: str) -> Sequence[Advice]:
        return self.advice.get((role, service), ())

    def propose(
        self,
        owner: Role,
        action: Action,
        target: Entity,
        reason: str,
        *,
        score: float = 0.5,
        recovery: bool = False,
        evidence: Iterable[Entity] = (),
        parents: Iterable[Advice] = (),
    ) -> Proposal:
        """A proposal bound to this snapshot. It goes stale when its target or its evidence changes."""
        snapshot = self.snapshot
        return Proposal(
            id=f"{owner}{next(self.ids)}",
            owner=owner,
            action=action,
            tenant=target.tenant,
            service=target.name if isinstance(target, Service) else getattr(target, "service", None),
            revision=snapshot.revision,
            digest=snapshot.digest,
            expires_at=snapshot.at + PROPOSAL_LIFETIME,
            evidence=(target.key, *(entity.key for entity in evidence)),
            parents=tuple(advice.id for advice in parents),
            recovery=recovery,
            score=score,
            reason=reason,
        )

    def advise(
        self,
        owner: Role,
        to: Role,
        topic: str,
        service: Service,
        reason: str,
        *,
        node: str | None = None,
        pod: str | None = None,
        confirmed: bool = False,
        evidence: Iterable[Entity] = (),
        parents: Iterable[Advice] = (),
    ) -> Advice:
        return Advice(
            id=f"{owner}{next(self.ids)}",
            owner=owner,
            to=to,
            topic=topic,
            tenant=service.tenant,
            service=service.name,
            node=node,
            pod=pod,
            confirmed=confirmed,
            revision=self.snapshot.revision,
            evidence=(service.key, *(entity.key for entity in evidence)),
            parents=tuple(advice.id for advice in parents),
            reason=reason,
        )


class Specialist(Protocol):
    """One of the roles A-H. What it says of a subject stands until it is asked about that subject again."""

    role: Role

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        """Those that these changes bear on, removed ones too. A tick starts with everything changed."""

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        """All that the role has to say of one subject now: nothing, if the subject is gone."""
