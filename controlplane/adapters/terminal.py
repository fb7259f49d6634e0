"""Lines and tables for whoever runs a command. Names come from users' files, and stay plain text."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

PIPE_WIDTH = 200  # a pipe has no edge to wrap at


def say(*lines: str, style: str = "") -> None:
    console = _console()
    for line in lines:
        console.print(_plain(line), soft_wrap=True, style=style)


def print_notes(notes: Iterable[str], style: str = "") -> None:
    say(*(f"  {note}" for note in notes), style=style)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], names: int | None = None) -> None:
    """After the first `names` columns come figures, which line up on the right."""
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True)
    for place, heading in enumerate(headings):
        is_figure = names is not None and place >= names
        table.add_column(heading, justify="right" if is_figure else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    _console().print(table)


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else PIPE_WIDTH
    return console


def _plain(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
