"""What commands have in common: the records, progress, traces and JSON output."""

import getpass
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import msgspec
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from controlplane.commands._options import build
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.options import RunOptions
lazy from controlplane.adapters.traces import read_trace
lazy from controlplane.config.startup import open_database
lazy from controlplane.contracts.trace import Trace
lazy from controlplane.models import Run
lazy from workers.job import run_here


def print_json(value: Any) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def user_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user id may have no name
        return "unknown"


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Yields `show(share, note)`, which draws on a terminal and does nothing in a pipe."""
    if not sys.stderr.isatty():
        yield lambda share, note: None
        return
    columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda share, note: bar.update(task, completed=share, description=note)


def run_in_foreground(options: RunOptions, name: str = "", **fields: Any) -> Run:
    """Run a job here, saved as any other run is, with its progress on the terminal."""
    open_database()
    with progress_bar() as show:
        return run_here(options, name, user_name(), show, **fields)


def trace_from(path: Path, values: Mapping[str, Any]) -> Trace:
    with progress_bar() as show:
        return read_trace(path, build(TraceHints, values), progress=lambda share: show(share, "Reading"))
