"""Reads a struct's fields, from which command options, forms and snapshots are made."""

from typing import Any

import msgspec
from msgspec import inspect


def fields_in(struct: type[msgspec.Struct]) -> tuple[inspect.Field, ...]:
    described = inspect.type_info(struct)
    assert isinstance(described, inspect.StructType)
    return described.fields


def unwrap(kind: inspect.Type) -> tuple[inspect.Type, dict[str, Any]]:
    """The type without its `| None`, and what `Meta` says about it."""
    about: dict[str, Any] = {}
    while True:
        if isinstance(kind, inspect.Metadata):
            about = (kind.extra_json_schema or {}) | (kind.extra or {}) | about
            kind = kind.type
        elif isinstance(kind, inspect.UnionType):
            kind = next(one for one in kind.types if not isinstance(one, inspect.NoneType))
        else:
            return kind, about
