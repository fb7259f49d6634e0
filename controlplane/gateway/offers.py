"""Reads what an application offers. A misspelt field is refused: `afer` must not pass for no dependency."""

import time
from typing import Any

import msgspec

from controlplane.contracts.dags import broken_dependency
from controlplane.contracts.entities import Dag, Entity, Kind, Request, Tenant
from controlplane.contracts.errors import InputError
from controlplane.contracts.gateway import ENTITIES
from controlplane.gateway.models import MAX_NAME

_ARRIVAL = {Kind.REQUEST: "offered_at", Kind.DAG: "offered_at", Kind.POD: "since"}
_LARGEST = 1e18  # sums of such numbers stay finite


def read_offer(kind: Kind, name: str, body: bytes) -> Entity:
    fields = msgspec.json.decode(body, type=dict[str, Any]) | {"name": name}
    if kind in _ARRIVAL:
        fields.setdefault(_ARRIVAL[kind], time.time())
    entity = msgspec.convert(fields, ENTITIES[kind])
    _check_fields(fields, entity, "")
    if isinstance(entity, Tenant) and not entity.weight:
        raise InputError("`weight` must be above zero.")
    if isinstance(entity, Request) and entity.dag:
        raise InputError("`dag` is set by the gateway, on the requests of a DAG's tasks.")
    if isinstance(entity, Dag):
        _check_dag(entity)
    return entity


def check_name(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(f"A name has 1 to {MAX_NAME} printable characters.")
    return name


def _check_dag(dag: Dag) -> None:
    if not dag.tasks or not dag.concurrency:
        raise InputError("A DAG needs a task, and a `concurrency` of 1 or more.")
    if problem := broken_dependency(dag.tasks):
        raise InputError(f"This is not a DAG: {problem}.")
    for task in dag.tasks:
        check_name(f"{dag.name}:{task.name}")


def _check_fields(given: Any, parsed: Any, path: str) -> None:
    if isinstance(parsed, msgspec.Struct):
        for field, value in given.items():
            if field not in parsed.__struct_fields__:
                raise InputError(f"There is no field `{path}{field}`.")
            _check_fields(value, getattr(parsed, field), f"{path}{field}.")
    elif isinstance(parsed, tuple):
        for value, item in zip(given, parsed, strict=True):
            _check_fields(value, item, path)
    elif isinstance(parsed, dict):
        _check_fields([*given, *given.values()], (*parsed, *parsed.values()), path)
    elif isinstance(parsed, str) and not parsed.isprintable():
        raise InputError(f"`{path[:-1]}` holds a control character.")
    elif isinstance(parsed, int | float) and not 0 <= parsed <= _LARGEST:
        raise InputError(f"`{path[:-1]}` must be between 0 and {_LARGEST:g}.")
