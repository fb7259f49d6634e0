"""The one validator. It runs before arbitration, and again on fresh state before a write.

It knows no model and no infrastructure, so no policy, learned or not, can talk its way past it.
"""

from controlplane.contracts.actions import Scale
from controlplane.contracts.entities import Entity, Kind, Mode, Service
from controlplane.contracts.feasibility import RULES, Refusal
from controlplane.contracts.guards import Guards
from controlplane.contracts.ownership import OWNER
from controlplane.contracts.proposals import Proposal
from controlplane.contracts.snapshot import Snapshot

# A proposal refused for one of these is sound, and is shown as advice. It is only not ours to carry out.
ADVICE_ONLY = frozenset({"read-only", "not-opted-in", "second-writer"})


def validate(proposal: Proposal, snapshot: Snapshot, guards: Guards, operation: str = "") -> Refusal | None:
    """Why a proposal may not run, or None. `operation` is its own journal entry, which does not block it."""
    action = proposal.action
    if OWNER[type(action)] is not proposal.owner:
        return Refusal(
            "ownership", f"Only role {OWNER[type(action)]} may {action.verb}, not {proposal.owner}."
        )
    target = snapshot.find(proposal.target)
    if target is None:
        return Refusal("stale", f"{proposal.target} no longer exists.")
    return (
        _freshness(proposal, snapshot, guards)
        or _scope(proposal, target, snapshot)
        or _obstacle(proposal, target, snapshot.at, guards, operation)
        or RULES[type(action)](action, target, snapshot, guards)
        or _authority(proposal, target, guards)
    )


def _freshness(proposal: Proposal, snapshot: Snapshot, guards: Guards) -> Refusal | None:
    if snapshot.blind:
        return Refusal("blind", f"The observed state cannot be trusted: {snapshot.blind}.")
    if snapshot.at > proposal.expires_at:
        return Refusal("expired", "The proposal expired before its turn.")
    if proposal.revision >= snapshot.revision:
        same = proposal.revision == snapshot.revision and proposal.digest == snapshot.digest
        return None if same else Refusal("stale", "It was built from a state that was never observed.")
    for key in (proposal.target, *proposal.evidence):
        if guards.changed_in.get(key, snapshot.revision) > proposal.revision:
            return Refusal("stale", f"{key} has changed since the proposal was made.")
    return None


def _scope(proposal: Proposal, target: Entity, snapshot: Snapshot) -> Refusal | None:
    shared = target.kind is Kind.ENVELOPE and not target.tenant
    if proposal.tenant != target.tenant or not (shared or proposal.tenant in snapshot.tenants):
        return Refusal("tenant", f"{proposal.target} does not belong to a known tenant {proposal.tenant!r}.")
    if isinstance(target, Service) and proposal.service != target.name:
        return Refusal("binding", f"The proposal is not bound to service {target.name}.")
    if target.mode is Mode.PROTECTED:
        return Refusal("protected", f"{target.name} is protected, and is never changed.")
    return None


def _obstacle(
    proposal: Proposal, target: Entity, now: float, guards: Guards, operation: str
) -> Refusal | None:
    key, verb = target.key, proposal.action.verb
    if (unresolved := guards.blocked.get(key, operation)) != operation:
        return Refusal("blocked", f"Write {unresolved} to {target.name} is unresolved.")
    if veto := target.vetoes.get(verb):
        return Refusal("veto", veto)
    retry_at, cause = guards.retry_at.get((key, verb), (now, ""))
    return Refusal("backoff", f"The last attempt was refused: {cause}") if now < retry_at else None


def _authority(proposal: Proposal, target: Entity, guards: Guards) -> Refusal | None:
    if target.mode is Mode.PAUSED:
        return Refusal("paused", f"{target.name} is paused.")
    if isinstance(target, Service) and target.scaler and isinstance(proposal.action, Scale):
        return Refusal("second-writer", f"{target.scaler} scales {target.name}, so this is advice.")
    if not guards.may_write:
        return Refusal("read-only", "This run only advises.")
    if target.mode is not Mode.CONTROL:
        return Refusal("not-opted-in", f"{target.name} has not opted in to control, so this is advice.")
    return Refusal("halted", guards.halted) if guards.halted else None
