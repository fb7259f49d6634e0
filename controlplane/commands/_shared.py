"""What commands have in common: options made from structs, progress, and JSON output."""

import getpass
import os
import socket
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec
from msgspec import inspect

from controlplane.contracts.errors import InputError
from controlplane.contracts.options import RunOptions

if TYPE_CHECKING:
    from controlplane.models import Run

Function = TypeVar("Function", bound=Callable[..., Any])
Fields = TypeVar("Fields", bound=msgspec.Struct)
_SCALARS = {inspect.IntType: click.INT, inspect.FloatType: click.FLOAT, inspect.BoolType: click.BOOL}

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def options_of(struct: type[msgspec.Struct], without: Collection[str] = ()) -> Callable[[Function], Function]:
    """One option for each field: `pod_rps` becomes `--pod-rps`, and a sequence may be repeated."""

    def decorate(function: Function) -> Function:
        described = inspect.type_info(struct)
        assert isinstance(described, inspect.StructType)
        for field in reversed(described.fields):
            if field.name not in without:
                function = _option(field)(function)
        return function

    return decorate


def build(struct: type[Fields], values: Mapping[str, Any]) -> Fields:
    """The struct from those of a command's values that are its fields, checked as the API checks them."""
    given = {name: values[name] for name in struct.__struct_fields__ if values.get(name) not in (None, ())}
    try:
        return msgspec.convert(given, struct)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        raise InputError(
            f"--{field.rstrip('`').replace('_', '-')}: {problem}" if field else problem
        ) from error


def _option(field: inspect.Field) -> Callable[[Function], Function]:
    kind, description, many = field.type, "", False
    while True:
        if isinstance(kind, inspect.Metadata):
            description = (kind.extra_json_schema or {}).get("description", description)
            kind = kind.type
        elif isinstance(kind, inspect.UnionType):
            kind = next(one for one in kind.types if not isinstance(one, inspect.NoneType))
        elif isinstance(kind, inspect.CollectionType):
            kind, many = kind.item_type, True
        else:
            break
    flag = f"--{field.name.replace('_', '-')}"
    default = None if many or field.default is msgspec.NODEFAULT else field.default
    if isinstance(kind, inspect.BoolType):
        flags = f"{flag}/--no-{flag[2:]}" if default else flag
        return click.option(flags, is_flag=True, default=default, help=description)
    values: Any = _SCALARS.get(type(kind), click.STRING)
    if isinstance(kind, inspect.LiteralType):
        values = click.Choice(kind.values, case_sensitive=False)
    shown = {} if default is None else {"default": default, "show_default": True}
    return click.option(flag, type=values, multiple=many, required=field.required, help=description, **shown)


def print_json(value: Any) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}; try --port"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user id may have no name
        return "unknown"


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Yields `show(share, note)`, which draws on a terminal and does nothing in a pipe."""
    if not sys.stderr.isatty():
        yield lambda share, note: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda share, note: bar.update(task, completed=share, description=note)


def run_in_foreground(options: RunOptions, name: str = "", **fields: Any) -> "Run":
    """Run a job here, saved as any other run is, with its progress on the terminal."""
    from controlplane.config.startup import open_database

    open_database()
    from workers.job import run_here

    with progress_bar() as show:
        return run_here(options, name, user_name(), show, **fields)
