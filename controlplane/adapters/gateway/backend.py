"""A backend that sends roles B, C, H and first placement through a gateway, and the rest to a cluster."""

import time
from collections.abc import Callable
from typing import cast

from controlplane.adapters.gateway.client import GatewayClient, GatewayError
from controlplane.adapters.gateway.merger import Merger
from controlplane.adapters.gateway.mirror import Mirror
from controlplane.contracts.backend import Backend, Finding, Operation, Proof, Receipt, Reply
from controlplane.contracts.entities import Kind
from controlplane.contracts.gateway import LASTING_REFUSAL, GatewayAction, State, Write
from controlplane.contracts.snapshot import Snapshot, World

MEASURE_EVERY = 15.0  # listings that are closer together count as one observation of an envelope
_REPLIES = {State.APPLIED: Reply.ACCEPTED, State.REFUSED: Reply.REFUSED, State.OPEN: Reply.UNKNOWN}
_PROOFS = {State.APPLIED: Proof.APPLIED, State.REFUSED: Proof.NEVER, State.OPEN: Proof.UNDECIDED}
_NO_CLUSTER = "This write belongs to a cluster, and this run has none."


class GatewayBackend:
    def __init__(
        self,
        client: GatewayClient,
        cluster: Backend | None = None,
        *,
        namespace: str | None = None,
        hindrance: Callable[[str], str | None] | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`hindrance` says why we may not write in a namespace, such as another holder of its Lease."""
        self.mirror = Mirror(client, namespace)
        self._client, self._cluster, self._hindrance, self._clock = client, cluster, hindrance, clock
        self._merger = Merger()

    def controlled_tenants(self) -> list[str]:
        """The namespaces in which something has opted in, and whose Leases a writer therefore needs."""
        self._merger.take(self.mirror.drain())
        return list(self._merger.controlled) if self.mirror.namespaced else []

    def observe(self) -> Snapshot:
        mirror, merger = self.mirror, self._merger
        trouble, heard_at = mirror.trouble, mirror.heard_at
        merger.take(mirror.drain())
        merger.measure(None if trouble else heard_at - heard_at % MEASURE_EVERY)
        merger.hinder(
            {tenant: why for tenant in merger.controlled if (why := self._why_not(tenant, trouble))}
        )
        cluster = self._cluster.observe() if self._cluster else World().snapshot(self._clock(), trouble)
        return merger.snapshot(cluster)

    def apply(self, operation: Operation) -> Receipt:
        if _is_for_cluster(operation):
            return self._cluster.apply(operation) if self._cluster else Receipt(Reply.REFUSED, _NO_CLUSTER)
        receipt = self._send(operation)
        if receipt.reply is not Reply.REFUSED:
            self._merger.reserve(operation, unsure=True)
        elif not self.mirror.trouble:
            self.mirror.refresh()
        return receipt

    def verify(self, operation: Operation) -> Finding:
        if _is_for_cluster(operation):
            return (
                self._cluster.verify(operation) if self._cluster else Finding(Proof.UNREADABLE, _NO_CLUSTER)
            )
        finding = Finding(Proof.UNREADABLE, self.mirror.trouble or "")
        if not finding.detail:  # waiting for a silent gateway, write after write, would hold up the loop
            try:
                finding = self._read_back(operation)
            except GatewayError as error:
                finding = Finding(Proof.UNREADABLE, str(error))
        if finding.proof in (Proof.APPLIED, Proof.NEVER):
            self.mirror.refresh()  # the next observation has all that followed from the write
        self._merger.reserve(operation, unsure=finding.proof is not Proof.NEVER)
        return finding

    def fence(self, operation: Operation) -> Receipt:
        if _is_for_cluster(operation):
            return self._cluster.fence(operation) if self._cluster else Receipt(Reply.REFUSED, _NO_CLUSTER)
        try:
            result = self._client.fence(operation.id)
        except GatewayError as error:
            return Receipt(Reply.REFUSED if error.refused else Reply.UNKNOWN, str(error))
        replies = {State.REFUSED: Reply.ACCEPTED, State.APPLIED: Reply.REFUSED, State.OPEN: Reply.UNKNOWN}
        return Receipt(replies[result.state], result.detail)

    def _why_not(self, tenant: str, trouble: str | None) -> str | None:
        if trouble:
            return f"It waits for the gateway: {trouble}"
        return self._hindrance(tenant) if self._hindrance and self.mirror.namespaced else None

    def _send(self, operation: Operation) -> Receipt:
        change = cast(GatewayAction, operation.proposal.action)
        try:
            fresh = self._client.read(change.writes, change.name)
        except GatewayError as error:
            self.mirror.trouble = str(error)  # so that the writes behind this one do not each wait in turn
            return Receipt(Reply.REFUSED, f"Nothing was sent: {error}")
        if fresh is None or fresh.version != operation.version:
            return Receipt(
                Reply.REFUSED, f"Nothing was sent: {change.target} has changed since it was observed."
            )
        try:
            result = self._client.submit(operation.id, Write(change, fresh.revision, fresh.digest))
        except GatewayError as error:
            return Receipt(Reply.REFUSED if error.refused else Reply.UNKNOWN, str(error), LASTING_REFUSAL)
        return Receipt(_REPLIES[result.state], result.detail, result.retry_after)

    def _read_back(self, operation: Operation) -> Finding:
        """The resource first: a write that the server has not heard of after that cannot have moved it."""
        action = operation.proposal.action
        fresh = self._client.read(action.writes, action.name)
        if fresh and fresh.operation == operation.id:
            return Finding(Proof.APPLIED, f"{action.target} carries this operation's id.")
        if result := self._client.look_up(operation.id):
            return Finding(_PROOFS[result.state], f"The gateway has it as {result.state}. {result.detail}")
        if fresh and fresh.revision == operation.version.partition(":")[0]:
            return Finding(Proof.UNDECIDED, "The gateway has not heard of it, so it may still arrive.")
        return Finding(Proof.NEVER, f"{action.target} has moved on without this operation.")


def _is_for_cluster(operation: Operation) -> bool:
    return operation.proposal.action.writes is Kind.SERVICE
