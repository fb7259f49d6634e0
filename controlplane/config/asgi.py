"""The one origin: pages, the API and sockets, and the OpenEnv servers where they are asked for."""

import os
import warnings
from typing import Any

from django.conf import settings
from django.core.asgi import get_asgi_application
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

lazy from evaluation.environments.server import application as environments

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.config.settings")
# WhiteNoise works under ASGI, and warns that it does.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")
_django: Any = get_asgi_application()
# Django spools a whole body to disk before it looks at it, so the limit must come first.
_pages = RequestBodyLimitMiddleware(_django, max_body_size=settings.MAX_UPLOAD_BYTES)

from dashboard.live import application as _sockets  # noqa: E402 (it needs Django to be set up)


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    if scope["type"] == "lifespan":
        return
    if scope["path"].startswith("/env/") and os.environ.get("CLOUD_ORCHESTRATOR_ENVS"):
        await environments(scope, receive, send)
    else:
        await (_sockets if scope["type"] == "websocket" else _pages)(scope, receive, send)
