"""Command options made from structs, and the kinds of file that commands take."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import inspect

from controlplane.contracts.errors import InputError
from controlplane.contracts.fields import fields_in, unwrap

type Callback = Callable[..., Any]  # what a command runs

_SCALARS = {inspect.IntType: click.INT, inspect.FloatType: click.FLOAT, inspect.BoolType: click.BOOL}

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def options_of(struct: type[msgspec.Struct], without: Collection[str] = ()) -> Callable[[Callback], Callback]:
    """One option for each field: `pod_rps` becomes `--pod-rps`, and a sequence may be repeated."""

    def decorate(function: Callback) -> Callback:
        for field in reversed(fields_in(struct)):
            if field.name not in without:
                function = _option(field)(function)
        return function

    return decorate


def build[Fields: msgspec.Struct](struct: type[Fields], values: Mapping[str, Any]) -> Fields:
    """The struct from those of a command's values that are its fields, checked as the API checks them."""
    given = {name: values[name] for name in struct.__struct_fields__ if values.get(name) not in (None, ())}
    try:
        return msgspec.convert(given, struct)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        raise InputError(
            f"--{field.rstrip('`').replace('_', '-')}: {problem}" if field else problem
        ) from error


def _option(field: inspect.Field) -> Callable[[Callback], Callback]:
    kind, about = unwrap(field.type)
    description, many = about.get("description", ""), isinstance(kind, inspect.CollectionType)
    if isinstance(kind, inspect.CollectionType):
        kind = unwrap(kind.item_type)[0]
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
