"""The pages in which an environment describes itself."""

from importlib.metadata import version
from typing import Any

import msgspec

from evaluation.environments.server.sessions import Session

PROTOCOL_VERSION = "1.0.0"  # of OpenEnv's HTTP profile, which the validator reads from the OpenAPI document


def pages(kind: type[Session]) -> dict[str, Any]:
    about = {"name": kind.name, "description": kind.description, "version": version("cloud-orchestrator")}
    return {
        "/": about | {"status": "running", "tasks": list(kind.tasks)},
        "/health": {"status": "healthy"},
        "/metadata": about,
        "/tasks": kind.tasks,
        "/schema": {name: _schema(shape) for name, shape in kind.shapes.items()},
        "/openapi.json": _openapi(kind),
    }


def _schema(shape: type) -> dict[str, Any]:
    """With the object at the top, where clients look for `properties`."""
    schema = msgspec.json.schema(shape)
    top: dict[str, Any] = schema["$defs"].pop(shape.__name__)
    return top | ({"$defs": schema["$defs"]} if schema["$defs"] else {})


def _openapi(kind: type[Session]) -> dict[str, Any]:
    def operation(summary: str, body: str = "") -> dict[str, Any]:
        described: dict[str, Any] = {"summary": summary, "responses": {"200": {"description": "JSON"}}}
        if body:
            described["requestBody"] = {
                "content": {"application/json": {"schema": _schema(kind.shapes[body])}}
            }
        return described

    return {
        "openapi": "3.1.0",
        "info": {"title": kind.name, "description": kind.description, "version": PROTOCOL_VERSION},
        "servers": [{"url": f"/env/{kind.name}"}],
        "paths": {
            "/reset": {"post": operation("Start the shared episode", "reset")},
            "/step": {"post": operation("Play one action", "action")},
            "/state": {"get": operation("The shared episode so far")},
            "/tasks": {"get": operation("The tasks that a reset can name")},
        },
    }
