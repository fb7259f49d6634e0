"""One environment's routes: the official OpenEnv protocol, and plain HTTP as VitaScale's clients call it.

Each WebSocket has an episode of its own. HTTP has no connection to tie one to, so its callers share one.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from controlplane.contracts.errors import InputError
from evaluation.environments.server import documents
from evaluation.environments.server.sessions import Session, Turn

MAX_SESSIONS = 64  # of each environment
MAX_MESSAGE = 2**20  # bytes
IDLE_LIMIT = 900.0  # seconds after which a silent connection gives up its place

NO_TOOLS = {
    "jsonrpc": "2.0",
    "id": None,
    "error": {"code": -32601, "message": "This environment has no tools."},
}
Body = dict[str, Any]


class Message(msgspec.Struct):
    type: str
    data: Body = {}


class OpenEnv:
    def __init__(self, kind: type[Session], max_sessions: int = MAX_SESSIONS) -> None:
        self._kind = kind
        self._shared = kind()
        self._free_places = max_sessions

    def routes(self) -> list[BaseRoute]:
        return [
            *(_fixed(path, page) for path, page in documents.pages(self._kind).items()),
            Route("/reset", _endpoint(self._reset), methods=["POST"]),
            Route("/step", _endpoint(self._step), methods=["POST"]),
            Route("/state", _endpoint(lambda *_: self._shared.state())),
            Route("/mcp", _endpoint(lambda _, body: NO_TOOLS | {"id": body.get("id")}), methods=["POST"]),
            WebSocketRoute("/ws", self._connect),
        ]

    def _reset(self, request: Request, body: Body) -> Body:
        if body and not request.query_params:
            return _official(self._shared.reset(body))
        turn = self._shared.reset(dict(request.query_params))
        return turn._replace(reward=0.0)._asdict()

    def _step(self, request: Request, body: Body) -> Body:
        if isinstance(body.get("action"), dict):
            return _official(self._shared.step(body["action"]))
        return self._shared.step(body)._asdict()

    async def _connect(self, socket: WebSocket) -> None:
        if _is_foreign(socket):
            await socket.close()
            return
        await socket.accept()
        with suppress(WebSocketDisconnect):
            if self._free_places:
                self._free_places -= 1
                try:
                    await self._converse(socket, self._kind())
                finally:
                    self._free_places += 1
            else:
                await _send(socket, _error("CAPACITY_REACHED", "Every session is in use. Try again later."))
            await socket.close()

    async def _converse(self, socket: WebSocket, session: Session) -> None:
        while True:
            try:
                async with asyncio.timeout(IDLE_LIMIT):
                    frame = await socket.receive()
            except TimeoutError:
                await _send(socket, _error("SESSION_ERROR", f"Nothing was sent for {IDLE_LIMIT:g} s."))
                return
            if frame["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            reply = _answer(session, frame.get("text") or frame.get("bytes") or "")
            if reply is None:
                return
            await _send(socket, reply)


def _answer(session: Session, frame: str | bytes) -> Body | None:
    """None when the client says goodbye."""
    if len(frame) > MAX_MESSAGE:
        return _error("VALIDATION_ERROR", f"A message may have {MAX_MESSAGE} bytes at most.")
    try:
        message = msgspec.json.decode(frame, type=Message)
        match message.type:
            case "reset":
                return {"type": "observation", "data": _official(session.reset(message.data))}
            case "step":
                return {"type": "observation", "data": _official(session.step(message.data))}
            case "state":
                return {"type": "state", "data": session.state()}
            case "mcp":
                return {"type": "mcp", "data": NO_TOOLS | {"id": message.data.get("id")}}
            case "close":
                return None
        return _error("UNKNOWN_TYPE", f"There is no message of type {message.type!r}.")
    except msgspec.ValidationError as error:
        return _error("VALIDATION_ERROR", str(error))
    except InputError as error:
        return _error("EXECUTION_ERROR", str(error))
    except (ValueError, RecursionError) as error:
        return _error("INVALID_JSON", str(error))


def _fixed(path: str, page: object) -> Route:
    return Route(path, _endpoint(lambda *_: page))


def _endpoint(handle: Callable[[Request, Body], object]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        if _is_foreign(request):
            return _json({"detail": "Pages of other sites may not call this server."}, 403)
        content = bytearray()
        async for chunk in request.stream():
            content += chunk
            if len(content) > MAX_MESSAGE:
                return _json({"detail": f"A request may have {MAX_MESSAGE} bytes at most."}, 413)
        try:
            return _json(handle(request, msgspec.json.decode(content or b"{}", type=Body | None) or {}))
        except InputError as error:
            return _json({"detail": str(error)}, 400)
        except (ValueError, RecursionError) as error:
            return _json({"detail": [{"type": "value_error", "loc": ["body"], "msg": str(error)}]}, 422)

    return endpoint


def _is_foreign(connection: HTTPConnection) -> bool:
    """Browsers name the page that calls. Programs, the official client among them, send no origin."""
    origin = connection.headers.get("origin")
    return origin is not None and urlsplit(origin).netloc != connection.headers.get("host")


def _official(turn: Turn) -> Body:
    return {"observation": turn.observation, "reward": turn.reward, "done": turn.done, "metadata": turn.info}


def _error(code: str, message: str) -> Body:
    return {"type": "error", "data": {"message": message, "code": code}}


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def _send(socket: WebSocket, message: Body) -> None:
    await socket.send_text(msgspec.json.encode(message).decode())
