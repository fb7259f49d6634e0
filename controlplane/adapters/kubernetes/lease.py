"""One writer for each namespace, across instances that share nothing but the cluster.

The Lease lies in the namespace that it guards, so an instance for the whole cluster and one for a single
namespace meet there. A Lease gives no fencing: writes keep their own preconditions.
"""

import math
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from controlplane.adapters.kubernetes.client import LEASES, MANAGER, MERGE, ApiError, Client
from controlplane.adapters.kubernetes.objects import Object, Part

DURATION = 20.0
RENEW_AFTER, TRUST_FOR, RETRY_AFTER = 0.3, 0.7, 0.1  # shares of the duration


class _Terms(Part, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0


class _Lease(Object, frozen=True):
    spec: _Terms = _Terms()


class Claim:
    """Times are our own monotonic ones: another machine's clock is never compared with ours."""

    def __init__(self, client: Client, namespace: str, identity: str) -> None:
        self._client, self._namespace, self._identity = client, namespace, identity
        self._path = LEASES.path(namespace, MANAGER)
        self._seen: _Lease | None = None
        self._seen_at = self._good_until = self.due_at = 0.0
        self._obstacle = "it has not been taken or renewed in time"

    def hindrance(self) -> str | None:
        held = time.monotonic() < self._good_until
        return None if held else f"We do not hold the Lease of namespace {self._namespace}: {self._obstacle}."

    def advance(self, take: bool) -> None:
        began = time.monotonic()
        self.due_at = began + RETRY_AFTER * DURATION
        try:
            if not take:
                self.release()
            if not (self._is_ours() or self._is_free()) or not take:
                return
            self._seen = self._write(self._identity)
        except ApiError as error:
            self._obstacle, self._seen = str(error), None
            if error.status in (404, 409):  # someone else has changed it
                self._good_until = 0.0
        else:
            self._good_until, self.due_at = began + TRUST_FOR * DURATION, began + RENEW_AFTER * DURATION

    def release(self) -> None:
        self._good_until = 0.0
        if self._is_ours():
            with suppress(ApiError):  # then it runs out by itself
                self._seen = self._write("")

    def _is_ours(self) -> bool:
        return self._seen is not None and self._seen.spec.holder_identity == self._identity

    def _is_free(self) -> bool:
        lease = self._client.find(self._path, _Lease)
        if lease != self._seen:
            self._seen, self._seen_at = lease, time.monotonic()
        if lease is None or lease.spec.holder_identity in ("", self._identity):
            return True
        self._good_until, self._obstacle = 0.0, f"{lease.spec.holder_identity} is the writer there"
        return time.monotonic() - self._seen_at > lease.spec.lease_duration_seconds

    def _write(self, holder: str) -> _Lease:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": holder, "leaseDurationSeconds": math.ceil(DURATION), "renewTime": now}
        if self._seen is None:
            body = {"metadata": {"name": MANAGER}, "spec": spec}
            return self._client.send("POST", LEASES.path(self._namespace), body, _Lease)
        body = {"metadata": {"resourceVersion": self._seen.metadata.resource_version}, "spec": spec}
        return self._client.send("PATCH", self._path, body, _Lease, MERGE)


class Leases:
    """A thread renews them, but only while the loop keeps asking: a loop that hangs gives way to another."""

    def __init__(self, client: Client, identity: str) -> None:
        self._client, self._identity = client, identity
        self._claims: dict[str, Claim] = {}
        self._asked_at, self._take = 0.0, False
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(8, "lease")

    def start(self) -> None:
        threading.Thread(target=self._renew, name="leases", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self.hold(())
        self._pool.shutdown()

    def hold(self, namespaces: Iterable[str], take: bool = True) -> None:
        """Take these when they are free, or only follow who has them. Give up all others."""
        self._asked_at, wanted = time.monotonic(), set(namespaces)
        if wanted == self._claims.keys() and take == self._take:
            return
        with self._lock:
            self._take = take
            unwanted = [claim for name, claim in self._claims.items() if name not in wanted]
            self._claims = {
                name: self._claims.get(name) or Claim(self._client, name, self._identity) for name in wanted
            }
            for claim in unwanted:
                claim.release()
            self._advance()

    def hindrance(self, namespace: str) -> str | None:
        claim = self._claims.get(namespace)
        return claim.hindrance() if claim else f"We do not hold the Lease of namespace {namespace}."

    def _renew(self) -> None:
        while not self._stopping.wait(RETRY_AFTER * DURATION / 4):
            if time.monotonic() - self._asked_at < max(60.0, DURATION):
                with self._lock:
                    self._advance()

    def _advance(self) -> None:
        if due := [claim for claim in self._claims.values() if claim.due_at <= time.monotonic()]:
            list(self._pool.map(lambda claim: claim.advance(self._take), due))
