"""Permissions, paging and errors, the same for every endpoint."""

import re
from contextlib import suppress
from typing import IO, Any

import msgspec
from rest_framework import exceptions, pagination, parsers, permissions
from rest_framework.request import Request
from rest_framework.response import Response
lazy from rest_framework.views import exception_handler  # which loads this module through the settings

from controlplane.contracts.errors import InputError
from controlplane.contracts.nesting import MAX_DEPTH, depth
from dashboard.accounts import VIEWERS_ONLY_READ, may_act

MAX_JSON_BYTES = 2 * 2**20


class ViewersRead(permissions.IsAuthenticated):
    message = VIEWERS_ONLY_READ

    def has_permission(self, request: Request, view: Any) -> bool:
        allowed = request.method in permissions.SAFE_METHODS or may_act(request.user)
        return super().has_permission(request, view) and allowed


class JSONParser(parsers.BaseParser):
    """DRF's own reads a body of any size, and lets through text that no database can store."""

    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        body = stream.read(MAX_JSON_BYTES + 1)
        if len(body) > MAX_JSON_BYTES:
            raise exceptions.ParseError(f"A JSON body may have {MAX_JSON_BYTES >> 20} MiB at most.")
        if b"\\u0000" in body.replace(b"\\\\", b""):
            raise exceptions.ParseError("Text may not hold a null character.")
        try:
            with suppress(RecursionError):
                if depth(decoded := msgspec.json.decode(body)) <= MAX_DEPTH:
                    return decoded
        except (msgspec.DecodeError, UnicodeError) as error:
            raise exceptions.ParseError(str(error)) from error
        raise exceptions.ParseError(f"A JSON body may nest {MAX_DEPTH} levels at most.")


class NewestFirst(pagination.CursorPagination):
    page_size, max_page_size, page_size_query_param = 100, 1000, "limit"

    def get_ordering(self, request: Request, queryset: Any, view: Any) -> tuple[str, ...]:
        # Within one run `seq` is both the true order and the indexed one.
        return ("-seq",) if getattr(view, "has_seq", False) and request.query_params.get("run") else ("-id",)

    def decode_cursor(self, request: Request) -> pagination.Cursor | None:
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None and not re.fullmatch(r"[0-9]{1,18}", str(cursor.position)):
            raise exceptions.NotFound(self.invalid_cursor_message)
        return cursor


def explain(error: Exception, context: dict[str, Any]) -> Response | None:
    return exception_handler(
        exceptions.ParseError(str(error)) if isinstance(error, InputError) else error, context
    )
