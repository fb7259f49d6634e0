"""The gateway's HTTP interface. It shares no route, session or credential with the dashboard."""

import asyncio
import hmac
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
from django.db import DataError, connection
from django.db import Error as DatabaseError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from controlplane.contracts.entities import Kind
from controlplane.contracts.errors import InputError
from controlplane.contracts.gateway import (
    ENTITIES,
    PREFIX,
    Backing,
    Result,
    State,
    Tag,
    UnavailableError,
    Write,
)
from controlplane.gateway.offers import check_name, read_offer
from controlplane.gateway.store import Store
from controlplane.gateway.writes import KeyReusedError, Writes

MAX_BODY = 4 * 2**20  # a DAG of some 30,000 tasks
THREADS = 8  # they last, and each keeps one database connection
_STATUS = {State.APPLIED: 200, State.OPEN: 202, State.REFUSED: 412}
Handler = Callable[[Request, bytes], Response]
log = logging.getLogger(__name__)


class Handlers:
    def __init__(self, backing: Backing) -> None:
        self._backing = backing
        self._writes = Writes(backing)

    def changes(self, request: Request, body: bytes) -> Response:
        return _reply(self._backing.changes(request.query_params.get("cursor", "")[:100]))

    def read(self, request: Request, body: bytes) -> Response:
        resource = self._backing.read(*_target(request))
        return _reply(resource) if resource else _absent("resource")

    def offer(self, request: Request, body: bytes) -> Response:
        return _reply(self._store().offer(read_offer(*_target(request), body)))

    def remove(self, request: Request, body: bytes) -> Response:
        outcome = dict(request.query_params)
        if outcome not in ({}, {"outcome": "done"}, {"outcome": "failed"}):
            raise InputError("The only query is `outcome=done` or `outcome=failed`.")
        self._store().remove(*_target(request), failed="failed" in outcome.values())
        return Response(status_code=204)

    def submit(self, request: Request, body: bytes) -> Response:
        write = msgspec.json.decode(body, type=Write)
        check_name(write.change.name)
        result = self._writes.submit(_key(request.headers.get("Idempotency-Key", "")), write)
        return _reply(result, _STATUS[result.state])

    def look_up(self, request: Request, body: bytes) -> Response:
        result: Result | None = self._writes.look_up(_key(request.path_params["key"]))
        return _reply(result) if result else _absent("operation")

    def fence(self, request: Request, body: bytes) -> Response:
        return _reply(self._writes.fence(_key(request.path_params["key"])))

    def _store(self) -> Store:
        if not isinstance(self._backing, Store):
            raise HTTPException(405, "This gateway's resources are the cluster's objects. Change them there.")
        return self._backing


def application(backing: Backing, token: str) -> Starlette:
    threads = ThreadPoolExecutor(THREADS, "gateway")

    def route(method: str, path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            given = request.headers.get("Authorization", "").encode()
            if not hmac.compare_digest(given, f"Bearer {token}".encode()):
                raise HTTPException(401, "The token is missing or wrong.", {"WWW-Authenticate": "Bearer"})
            return await asyncio.wrap_future(threads.submit(_answer, handler, request, await _body(request)))

        return Route(PREFIX + path, endpoint, methods=[method])

    handlers, one = Handlers(backing), "/resources/{kind}/{name:path}"
    routes = [
        Route("/healthz", lambda request: _reply({"status": "ok"})),
        route("GET", "/resources", handlers.changes),
        route("GET", one, handlers.read),
        route("PUT", one, handlers.offer),
        route("DELETE", one, handlers.remove),
        route("POST", "/operations", handlers.submit),
        route("GET", "/operations/{key}", handlers.look_up),
        route("POST", "/operations/{key}/fence", handlers.fence),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _error})


def _answer(handler: Handler, request: Request, body: bytes) -> Response:
    try:
        return handler(request, body)
    except (InputError, msgspec.DecodeError, UnicodeError, DataError) as error:
        raise HTTPException(400, str(error).replace("`$.", "`")) from error
    except RecursionError as error:
        raise HTTPException(400, "The body is nested too deeply.") from error
    except KeyReusedError as error:
        raise HTTPException(409, str(error)) from error
    except UnavailableError as error:
        raise HTTPException(503, str(error)) from error
    except DatabaseError as error:
        log.warning("The gateway's database failed: %s", error)
        connection.close()  # the next request opens another
        raise HTTPException(503, "The gateway's database cannot be used.") from error


async def _body(request: Request) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise HTTPException(413, f"A body may have {MAX_BODY // 2**20} MiB at most.")
    except ClientDisconnect as error:
        raise HTTPException(400, "The body was cut short.") from error
    return bytes(body)


def _target(request: Request) -> tuple[Kind, str]:
    kind = request.path_params["kind"]
    if kind not in ENTITIES:
        raise InputError(f"The kinds are {', '.join(ENTITIES)}.")
    return Kind(kind), check_name(request.path_params["name"])


def _key(text: str) -> str:
    try:
        key: str = msgspec.convert(text, Tag)
    except msgspec.ValidationError as error:
        raise InputError("An Idempotency-Key has 1 to 100 letters, digits, dots or dashes.") from error
    return key


def _reply(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _absent(what: str) -> Response:
    """Marked, because a client takes it as proof, and a proxy's own 404 proves nothing."""
    return _reply({"error": f"There is no such {what}.", "absent": True}, 404)


def _error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    reply = _reply({"error": error.detail}, error.status_code)
    reply.headers.update(error.headers or {})
    return reply
