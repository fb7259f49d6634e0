"""The OpenEnv servers, under /env/<name>/. They touch no stored data, no file and no cluster."""

from starlette.applications import Starlette
from starlette.routing import Mount

from evaluation.environments.server.openenv import OpenEnv
from evaluation.environments.server.sessions import AutoscalerSession, VitaScaleSession

application = Starlette(
    routes=[
        Mount(f"/env/{kind.name}", routes=OpenEnv(kind).routes())
        for kind in (VitaScaleSession, AutoscalerSession)
    ]
)
