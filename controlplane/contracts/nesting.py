"""The JSON decoder follows tens of thousands of levels, far more than a database or a template can."""

from typing import Any

MAX_DEPTH = 32


def depth(decoded: Any) -> int:
    level, levels = [decoded], 0
    while level := [one for one in level if isinstance(one, dict | list)]:
        level = [inner for one in level for inner in (one.values() if isinstance(one, dict) else one)]
        levels += 1
    return levels
