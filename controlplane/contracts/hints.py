"""What a user can say about an ambiguous file. Options, the upload form and the API are made from it."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Unit = Literal["count", "per-second", "per-minute", "per-hour", "counter", "request"]


class TraceHints(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    column: Annotated[
        str | None,
        Meta(description="The column that holds the load. A pattern such as 'api-*' adds several up."),
    ] = None
    series: Annotated[
        str | None,
        Meta(description="The series to use, where labels tell several apart. '*' adds them all up."),
    ] = None
    time_column: Annotated[str | None, Meta(description="The column that holds the time.")] = None
    unit: Annotated[
        Unit | None,
        Meta(
            description="What a value is: a count of requests in its row, a rate, an ever-growing counter, "
            "or 'request' where each row is one request."
        ),
    ] = None
    timezone: Annotated[
        str | None,
        Meta(description="The local time zone, such as Europe/Berlin, for times without one. Default: UTC."),
    ] = None
    day_first: Annotated[bool, Meta(description="Read 01/02/2024 as 1 February.")] = False
    month_first: Annotated[bool, Meta(description="Read 01/02/2024 as 2 January.")] = False
    decimal: Annotated[
        Literal["point", "comma"] | None,
        Meta(description="The decimal mark, where a number such as 1,234 could be read both ways."),
    ] = None
    encoding: Annotated[
        str | None, Meta(description="The text encoding, such as utf-16 or cp1252. Default: UTF-8.")
    ] = None


NO_HINTS = TraceHints()
