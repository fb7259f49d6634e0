"""A local copy of a gateway's resources, so that an observation never waits for the network."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from controlplane.adapters.gateway.client import GatewayClient, GatewayError
from controlplane.contracts.entities import Entity, Kind
from controlplane.contracts.gateway import Resource

POLL = 0.5
log = logging.getLogger(__name__)


class Change(NamedTuple):
    key: str
    entity: Entity | None  # None: it is gone, rejected or out of scope
    node: str | None = None  # of a placed pod


class Mirror:
    def __init__(self, client: GatewayClient, tenant: str | None) -> None:
        self.trouble: str | None = "the gateway has not been read yet"  # why the copy cannot be trusted
        self.heard_at = 0.0
        self.namespaced = False
        self._client, self._tenant = client, tenant
        self._cursor = ""
        self._keys: set[str] = set()
        self._inbox: deque[list[Change]] = deque()
        self._one_at_a_time = threading.Lock()  # so that an older listing never overtakes a newer one

    @contextmanager
    def following(self) -> Iterator[None]:
        stopping = threading.Event()

        def follow() -> None:
            while not stopping.wait(POLL):
                before = self.trouble
                if (trouble := self.refresh()) and not before:
                    log.warning("Allocation, admission, dispatch and placement wait: %s", trouble)

        thread = threading.Thread(target=follow, name="gateway", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()

    def refresh(self) -> str | None:
        """Fetch what has changed. Returns the trouble, if it could not."""
        with self._one_at_a_time:
            try:
                self._fetch()
            except GatewayError as error:
                self.trouble = str(error)
            except msgspec.ValidationError as error:
                self.trouble = f"the gateway at {self._client.url} listed a malformed resource: {error}"
            else:
                self.trouble, self.heard_at = None, time.time()
            if self.trouble:
                self._cursor = ""  # what answers next may be another server, or a restored one
            return self.trouble

    def drain(self) -> Iterator[Change]:
        for _ in range(len(self._inbox)):
            yield from self._inbox.popleft()

    def _fetch(self) -> None:
        listing = self._client.changes(self._cursor)
        listed = [self._read(resource) for resource in listing.resources]
        keys = {change.key for change in listed}
        gone = self._keys - keys if listing.complete else self._keys.intersection(listing.removed)
        self._keys -= gone
        self._keys |= keys
        self._cursor, self.namespaced = listing.cursor, listing.namespaced
        if gone or listed:
            self._inbox.append([*(Change(key, None) for key in sorted(gone)), *listed])

    def _read(self, resource: Resource) -> Change:
        """A run for one namespace must not see, and so cannot decide, what a wider gateway has elsewhere."""
        entity = resource.read()
        owner = entity.name if entity.kind is Kind.TENANT else entity.tenant
        in_scope = entity.kind is Kind.NODE or self._tenant in (None, owner)
        return Change(resource.key, entity if in_scope and not resource.rejected else None, resource.node)
