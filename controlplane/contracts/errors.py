"""Failures that are told to the user in one line, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """The user's file, option or request cannot be used. The message names the cause."""


def insist(*checks: tuple[object, str]) -> None:
    """Each check is what must hold, and the problem to report if it does not."""
    for holds, problem in checks:
        if not holds:
            raise InputError(problem)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
