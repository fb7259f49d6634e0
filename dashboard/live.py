"""The socket at /ws/. It only says that something changed, and the page then reads the records again.

So a lost frame or a reconnect loses nothing. One reader serves all the sockets of a process: the cost to
the database, and so to a controller, does not grow with the number of viewers.
"""

import asyncio
import hashlib
import logging
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

from channels.auth import get_user
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.layers import get_channel_layer
from channels.sessions import SessionMiddlewareStack
from django.conf import settings
from django.db import Error as DatabaseError
from django.db.models import Count, Max, Sum
from django.http.request import split_domain_port, validate_host
from redis import RedisError
from rest_framework.authtoken.models import Token

from controlplane.models import Artifact, EvaluationRecord, Run
from controlplane.records.journal import unresolved_entries
from controlplane.records.pauses import open_pauses
from controlplane.records.wakeups import GROUP

SHORTEST_WAIT = 0.2
HEARTBEAT = 15.0  # also how soon a signed-out viewer's socket closes
SIGNED_OUT = 4401
log = logging.getLogger(__name__)


def read_stamps(run_ids: Collection[int]) -> dict[int, str]:
    """For each run, a value that changes whenever its pages might. Run 0 stands for all runs."""
    active = list(Run.objects.filter(state__in=Run.ACTIVE).values_list("pk", "state", "version"))
    shared = (
        [(pk, state) for pk, state, _ in active],
        [model.objects.aggregate(Max("pk")) for model in (Run, Artifact, EvaluationRecord)],
        unresolved_entries().aggregate(Count("pk"), Max("pk"), Sum("step_count")),
        open_pauses().exists(),
    )
    versions: dict[int, Any] = dict(Run.objects.filter(pk__in=run_ids).values_list("pk", "version"))
    versions[0] = active
    return {pk: hashlib.sha256(repr((shared, versions.get(pk))).encode()).hexdigest()[:16] for pk in run_ids}


class Pulse:
    def __init__(self) -> None:
        self.viewers: set[Viewer] = set()
        self._task: asyncio.Task[None] | None = None

    def join(self, viewer: Viewer) -> None:
        self.viewers.add(viewer)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        woken = asyncio.Event()
        listener = asyncio.create_task(_listen(woken)) if settings.REDIS_URL else None
        try:
            while self.viewers:
                woken.clear()
                await self._look()
                await asyncio.sleep(SHORTEST_WAIT)
                if listener:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(woken.wait(), 1)
        finally:
            if listener:
                listener.cancel()

    async def _look(self) -> None:
        viewers = list(self.viewers)
        try:
            stamps = await database_sync_to_async(read_stamps)({viewer.run_id for viewer in viewers})
        except DatabaseError as error:
            log.warning("Live updates wait for the database: %s", error)
            await asyncio.sleep(1)
            return
        for viewer in viewers:
            if viewer.stamp != stamps[viewer.run_id]:
                viewer.stamp = stamps[viewer.run_id]
                viewer.changed.set()


async def _listen(woken: asyncio.Event) -> None:
    layer = get_channel_layer()
    try:
        channel = await layer.new_channel()
        await layer.group_add(GROUP, channel)
        try:
            while await layer.receive(channel):
                woken.set()
        finally:
            await layer.group_discard(GROUP, channel)
    except (RedisError, OSError) as error:
        log.info("Live updates are polled, because no wake-ups arrive: %s", error)


_pulse = Pulse()


class Viewer(AsyncJsonWebsocketConsumer):
    channel_layer_alias = ""  # the pulse listens for all of them

    async def connect(self) -> None:
        self.headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]
        }
        run = parse_qs(self.scope["query_string"].decode("latin-1")).get("run", [""])[0]
        self.run_id = int(run) if run.isdecimal() and len(run) < 16 else 0
        self.stamp, self.changed = "", asyncio.Event()
        self._sender: asyncio.Task[None] | None = None
        if self.scope["path"] != "/ws/" or not self._from_our_origin() or not await self._signed_in():
            await self.close()
            return
        await self.accept()
        self._sender = asyncio.create_task(self._send_stamps())
        _pulse.join(self)

    async def disconnect(self, code: int) -> None:
        _pulse.viewers.discard(self)
        if self._sender:
            self._sender.cancel()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """Clients have nothing to say."""

    async def _send_stamps(self) -> None:
        clock = asyncio.get_running_loop().time
        check_at = clock() + HEARTBEAT
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.changed.wait(), max(0, check_at - clock()))
            self.changed.clear()
            if clock() >= check_at:
                check_at = clock() + HEARTBEAT
                with suppress(DatabaseError):
                    if not await self._signed_in():
                        await self.close(SIGNED_OUT)
                        return
            await self.send_json({"stamp": self.stamp})

    def _from_our_origin(self) -> bool:
        """Stricter than Channels' validator, which trusts every other port of an allowed host."""
        host = self.headers.get("host", "")
        if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
            return False
        if "origin" not in self.headers:  # so it is no browser, and has no use for a cookie
            return "authorization" in self.headers
        return self.headers["origin"] in (f"http://{host}", f"https://{host}")

    async def _signed_in(self) -> bool:
        scheme, _, key = self.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "token":
            return bool(
                await database_sync_to_async(Token.objects.filter(key=key, user__is_active=True).exists)()
            )
        session = self.scope["session"]
        fresh = session.__class__(session.session_key)  # the scope's own copy would not notice a sign-out
        return bool((await get_user({"session": fresh})).is_authenticated)


application = SessionMiddlewareStack(Viewer.as_asgi())
