"""A local copy of one kind of object, kept by list and watch, that knows when it cannot be trusted.

A thread receives changes, and whoever owns the copy takes them in with `drain`. So `items` never changes
under its reader. Every watch is short: a connection that has gone silent then shows by not ending on time.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator

import msgspec

from controlplane.adapters.kubernetes.client import ApiError, Client, Resource
from controlplane.adapters.kubernetes.objects import Key, Object, Part

PAGE = 500
LIST_TIMEOUT = 60.0
WATCH_SECONDS = 20
GRACE = 5.0  # for the server to end a watch
FIRST_RETRY, LAST_RETRY = 0.25, 5.0
ABSENT_RETRY = 60.0


class _PageMeta(Part, frozen=True):
    resource_version: str = ""
    next: str = msgspec.field(default="", name="continue")


class _Page(Part, frozen=True):
    metadata: _PageMeta
    items: list[msgspec.Raw] | None = None


class _Event(Part, frozen=True):
    type: str
    object: msgspec.Raw


class _Failure(Part, frozen=True):
    code: int = 500
    message: str = ""


class Watch[T: Object]:
    """With `optional`, a kind that the cluster lacks, or that we may not read, has no objects."""

    def __init__(
        self,
        client: Client,
        resource: Resource,
        shape: type[T],
        namespace: str | None,
        optional: bool = False,
    ) -> None:
        self.items: dict[Key, T] = {}
        self.resource = resource
        self.denied = False  # the cluster has this optional kind, and does not let us read it
        self._client, self._path, self._optional = client, resource.path(namespace), optional
        self._decode = msgspec.json.Decoder(shape).decode
        self._inbox: deque[list[T] | tuple[T, str]] = deque()  # a whole list, or one object and its change
        self._heard_at: float | None = None  # None while an optional kind is absent
        self._failure: str | None = "it has not been listed yet"
        self._stopping = threading.Event()

    def start(self) -> None:
        """Returns once the first list is in. Raises ApiError if there is none."""
        version = self._list()
        threading.Thread(target=self._follow, args=[version], name=self.resource.plural, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def problem(self) -> str | None:
        """Why the copy may be out of date. Ask before `drain`, so that the answer covers what is drained."""
        if self._failure:
            return f"the watch of {self.resource.plural} failed ({self._failure})"
        if self._heard_at is not None and time.monotonic() - self._heard_at > WATCH_SECONDS + GRACE:
            return f"the watch of {self.resource.plural} is silent"
        return None

    def offer(self, item: T) -> None:
        """Take in what a direct read or write returned, ahead of the watch."""
        self._inbox.append((item, "OFFERED"))

    def drain(self) -> Iterator[tuple[T | None, T | None]]:
        """Apply what has arrived, and yield each change as (before, after)."""
        for _ in range(len(self._inbox)):
            arrival = self._inbox.popleft()
            if isinstance(arrival, list):
                yield from self._replace(arrival)
                continue
            item, change = arrival
            before = self.items.get(item.key)
            if _version(item) > _version(before) if before else change != "OFFERED":
                self.items[item.key] = item
                yield before, item
            if change == "DELETED":
                yield self.items.pop(item.key), None

    def _replace(self, listed: list[T]) -> Iterator[tuple[T | None, T | None]]:
        for key in self.items.keys() - {item.key for item in listed}:
            yield self.items.pop(key), None
        for item in listed:
            if (before := self.items.get(item.key)) != item:
                self.items[item.key] = item
                yield before, item

    def _follow(self, version: str | None) -> None:
        pause = 0.0 if version else ABSENT_RETRY
        while not self._stopping.wait(pause):
            try:
                version = self._watch(version) if version else self._list()
                pause = 0.0 if version else ABSENT_RETRY
            except (ApiError, msgspec.DecodeError) as error:
                version, self._failure = None, str(error)
                pause = min(LAST_RETRY, max(FIRST_RETRY, 2 * pause))

    def _list(self) -> str | None:
        """The version from which to watch, or None for an optional kind that is not to be had."""
        try:
            items, version = self._pages()
            self.denied = False
        except ApiError as error:
            if not self._optional or error.status not in (403, 404):
                raise
            # Rights are checked before existence, so a 403 alone does not say that the kind is installed.
            self.denied = error.status == 403 and self._client.find(self.resource.root, Part) is not None
            items, version = [], None
        self._inbox.append(items)
        self._heard_at, self._failure = time.monotonic() if version else None, None
        return version

    def _pages(self, restarts: int = 3) -> tuple[list[T], str]:
        items: list[T] = []
        token: dict[str, str] = {}
        while True:
            try:
                page = self._client.get(self._path, _Page, LIST_TIMEOUT, limit=PAGE, **token)
            except ApiError as error:
                if error.status == 410 and restarts:  # the pages' snapshot has expired
                    return self._pages(restarts - 1)
                raise
            items += map(self._decode, page.items or ())
            if not page.metadata.next:
                return items, page.metadata.resource_version
            token = {"continue": page.metadata.next}

    def _watch(self, version: str) -> str:
        began = time.monotonic()
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": WATCH_SECONDS}
        for line in self._client.lines(self._path, WATCH_SECONDS + GRACE, resourceVersion=version, **query):
            if self._stopping.is_set():
                return version
            event = msgspec.json.decode(line, type=_Event)
            if event.type == "ERROR":  # such as 410, when our version has left the server's history
                failure = msgspec.json.decode(event.object, type=_Failure)
                raise ApiError(failure.message, failure.code)
            if event.type != "BOOKMARK":
                self._inbox.append((self._decode(event.object), event.type))
            version = msgspec.json.decode(event.object, type=Object).metadata.resource_version
            self._heard_at = time.monotonic()
        if time.monotonic() - began < WATCH_SECONDS / 20:
            raise ApiError("the server ended it at once")
        self._heard_at = time.monotonic()
        return version


def _version(item: Object) -> int:
    return int(item.metadata.resource_version)
