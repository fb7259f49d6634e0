"""Tells dashboards to look now. They also poll, so a lost wake-up costs only a moment."""

import asyncio
import logging

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.conf import settings
lazy from redis import RedisError

GROUP = "records"
PATIENCE = 0.25  # a Redis that hangs must not hold up the control loop
log = logging.getLogger(__name__)


def announce() -> None:
    if not settings.REDIS_URL:  # the in-memory layer does not cross processes
        return
    try:
        async_to_sync(_send)()
    except (RedisError, OSError) as error:
        log.info("No wake-up was sent: %s", error)


async def _send() -> None:
    await asyncio.wait_for(get_channel_layer().group_send(GROUP, {"type": "look"}), PATIENCE)
