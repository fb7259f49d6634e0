"""The result file that AIOpsLab writes for one problem."""

from pathlib import Path
from typing import Any

import msgspec

from controlplane.adapters.tables import Source

MAX_BYTES = 256 * 2**20


class Turn(msgspec.Struct, frozen=True):
    role: str  # assistant or env
    content: Any


class SessionResult(msgspec.Struct, frozen=True, kw_only=True):
    agent: str | None = None
    session_id: str
    problem_id: str
    start_time: float | None = None
    end_time: float | None = None
    trace: list[Turn] = []
    results: dict[str, Any]


def succeeded(results: dict[str, Any]) -> bool | None:
    """None where the results do not say."""
    if "Detection Accuracy" in results:
        return bool(results["Detection Accuracy"] == "Correct")
    success = results.get("success")
    return success if isinstance(success, bool) else None


def read_session(path: Path) -> SessionResult:
    source = Source(path)
    try:
        return msgspec.json.decode(source.whole(MAX_BYTES).decode("utf-8-sig"), type=SessionResult)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise source.error(f"this is not an AIOpsLab result file: {error}") from None
