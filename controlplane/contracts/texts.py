"""Text that reads the same on a terminal, in a file and on a page."""

import math
from collections.abc import Iterable

_CAUTIONS = ("Doubtful", "Partial", "Too coarse")  # how a reader's notes of that kind begin


def percent(share: float) -> str:
    """Rounded down, so that a miss never reads as the objective or as 100%."""
    return f"{math.floor(share * 1e5 + 1e-6) / 1e3:.3f}%"


def cautions(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(note for note in notes if note.startswith(_CAUTIONS))


def as_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def counted(number: float, noun: str) -> str:
    return f"{number:g} {noun}{'' if number == 1 else 's'}"
