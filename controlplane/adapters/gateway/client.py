"""Version 1 of the gateway protocol over HTTP. Every call has a timeout, and none is ever repeated."""

import os
import ssl
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from controlplane.config.home import stored_secret
from controlplane.contracts.addresses import check_gateway
from controlplane.contracts.entities import Kind
from controlplane.contracts.errors import InputError
from controlplane.contracts.gateway import PREFIX, Listing, Resource, Result, Write

TIMEOUT = httpx.Timeout(5.0, connect=2.0)  # well within the writer's lease
SHORTEST_TOKEN = 16


class GatewayError(InputError):
    """`refused` means that a write certainly had no effect. The message never holds the token."""

    def __init__(self, message: str, *, refused: bool = False, absent: bool = False) -> None:
        super().__init__(message)
        self.refused, self.absent = refused, absent


class _Failure(msgspec.Struct):
    error: str = ""
    absent: bool = False


def gateway_token() -> str:
    """Without GATEWAY_TOKEN, a server and a controller that share a home share a token."""
    token = os.environ.get("GATEWAY_TOKEN", "").strip() or stored_secret("gateway-token").strip()
    if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise InputError(f"GATEWAY_TOKEN must have {SHORTEST_TOKEN} or more printable ASCII characters")
    return token


class GatewayClient:
    def __init__(self, url: str, token: str) -> None:
        check_gateway(url)
        self.url, self._token = url.rstrip("/"), token
        # No redirect and no proxy is followed, so the token goes to this address and nowhere else.
        self._http = httpx.Client(
            base_url=self.url.removesuffix(PREFIX) + PREFIX,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=TIMEOUT,
            verify=ssl.create_default_context(),
            trust_env=False,
        )

    def changes(self, cursor: str) -> Listing:
        return self._call("GET", "/resources", Listing, params={"cursor": cursor})

    def read(self, kind: Kind, name: str) -> Resource | None:
        return self._find(f"/resources/{kind}/{quote(name, safe='')}", Resource)

    def submit(self, key: str, write: Write) -> Result:
        body = msgspec.json.encode(write)
        return self._call("POST", "/operations", Result, content=body, headers={"Idempotency-Key": key})

    def look_up(self, key: str) -> Result | None:
        return self._find(f"/operations/{key}", Result)

    def fence(self, key: str) -> Result:
        return self._call("POST", f"/operations/{key}/fence", Result)

    def close(self) -> None:
        self._http.close()

    def _find[T](self, path: str, shape: type[T]) -> T | None:
        try:
            return self._call("GET", path, shape)
        except GatewayError as error:
            if not error.absent:
                raise
            return None

    def _call[T](self, method: str, path: str, shape: type[T], **request: Any) -> T:
        try:
            reply = self._http.request(method, path, **request)
        except httpx.HTTPError as error:
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            cause = str(error).replace(self._token, "***")
            raise GatewayError(f"no reply from the gateway at {self.url}: {cause}", refused=unsent) from None
        content = reply.content.replace(self._token.encode(), b"***")  # what it says goes on record
        answered = reply.is_success or reply.status_code == httpx.codes.PRECONDITION_FAILED
        try:
            if answered:
                return msgspec.json.decode(content, type=shape)
            failure = msgspec.json.decode(content, type=_Failure)
        except msgspec.DecodeError, UnicodeError:
            failure = _Failure("It does not speak version 1 of the gateway protocol.")
        advice = " Set GATEWAY_TOKEN." if reply.status_code == httpx.codes.UNAUTHORIZED else ""
        raise GatewayError(
            f"the gateway at {self.url} answered HTTP {reply.status_code}. {failure.error[:300]}{advice}",
            refused=reply.is_client_error,
            absent=failure.absent and reply.status_code == httpx.codes.NOT_FOUND,
        )
