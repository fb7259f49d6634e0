"""Durations as people type and read them: 500ms, 60s, 1h30m, 7d."""

import re

from controlplane.contracts.errors import InputError

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 604800
_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "min": MINUTE, "s": 1, "ms": 0.001}
_PART = re.compile(r"(\d{1,12}(?:\.\d+)?)\s*(ms|min|[wdhms])\s*")


def parse_duration(text: str, name: str = "duration") -> float:
    """Seconds. A bare number is refused, except 0: `--warmup 7` could mean days or seconds."""
    spelled = text.strip().lower()
    if spelled == "0":
        return 0.0
    if not spelled or _PART.sub("", spelled):
        raise InputError(f"{name} must be a duration with a unit, such as 90s, 5m or 7d, not {text!r}")
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(spelled))


def format_duration(seconds: float) -> str:
    for unit, size in (("d", DAY), ("h", HOUR), ("min", MINUTE)):
        if seconds >= 2 * size or (seconds == size and size > MINUTE):
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{round(seconds, 1):g} s"


def typed_duration(seconds: int) -> str:
    """Exact, in the largest unit that fits, for a user to type."""
    return next(f"{seconds // _UNITS[unit]:.0f}{unit}" for unit in "dhms" if seconds % _UNITS[unit] == 0)
