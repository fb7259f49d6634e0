"""The one origin: pages, the API and sockets, and the OpenEnv servers where they are asked for."""

import os
import warnings
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.config.settings")
# WhiteNoise works under ASGI, and warns that it does.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")
_pages = get_asgi_application()


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    if scope["type"] == "lifespan":
        return
    if scope["path"].startswith("/env/") and os.environ.get("CLOUD_ORCHESTRATOR_ENVS"):
        from evaluation.environments.server import application as environments

        await environments(scope, receive, send)
    else:
        await _pages(scope, receive, send)
