"""Numbers, times and names as a reader wants them. What is absent reads "unavailable", never zero."""

import math
from datetime import UTC, datetime
from typing import Any

import numpy as np

from controlplane.contracts.durations import format_duration
from controlplane.contracts.texts import percent

UNAVAILABLE = "unavailable"
_ACRONYMS = {"hpa", "slo", "cpu", "rps", "url", "yaml", "oom", "dag", "dqn", "ppo"}


def label(name: str) -> str:
    words = str(name).replace("_", " ").replace("-", " ").split()
    text = " ".join(word.upper() if word in _ACRONYMS else word for word in words)
    return text[:1].upper() + text[1:]


def known(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def number(value: Any, unit: str = "") -> str:
    if not known(value):
        return UNAVAILABLE
    if abs(value) >= 100:
        digits = f"{value:,.0f}"
    else:
        digits = np.format_float_positional(float(value) + 0.0, precision=3, fractional=False, trim="-")
    if digits == "1" and unit in ("pods", "requests", "changes", "cycles", "actions", "services", "runs"):
        unit = unit[:-1]
    return f"{digits} {unit}".strip()


def share(value: Any) -> str:
    return percent(value) if known(value) else UNAVAILABLE


def objective(value: float) -> str:
    """A share that someone chose, with just the digits that they gave."""
    return f"{100 * value:.10g}%"


def money(value: Any) -> str:
    return f"{value:,.2f}" if known(value) and abs(value) >= 1 else number(value)


def duration(seconds: Any) -> str:
    return format_duration(seconds) if known(seconds) else UNAVAILABLE


def to_datetime(moment: Any) -> datetime | None:
    try:
        return moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
    except TypeError, ValueError, OverflowError, OSError:
        return None


def when(moment: Any, pattern: str = "%d %b %Y, %H:%M UTC") -> str:
    found = to_datetime(moment)
    return (
        found.strftime(pattern).removeprefix("0" if pattern.startswith("%d") else "")
        if found
        else UNAVAILABLE
    )
