"""Scenarios as YAML, and the bundled ones.

The file is read against the scenario's own types, not YAML's guesses. So a tenant may be called `no`,
a duration must have its unit, and an error can name its line and its field.
"""

import difflib
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import yaml
from msgspec import inspect

from controlplane.contracts.actions import MIB
from controlplane.contracts.durations import parse_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.options.simulate import Options
from controlplane.simulation.checks import check
from controlplane.simulation.scenario import Scenario

BUNDLED = Path(__file__).with_name("scenarios")
MOST_BYTES, MOST_DEPTH, MOST_VALUES = 20_000_000, 20, 3_000_000

_SIZE = re.compile(r"(\d{1,16}(?:\.\d+)?)\s*([kmgt])(i?)b?")
_TRUTHS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.yaml"))


def load_scenario(source: str) -> Scenario:
    """By a bundled scenario's name, or a file's path."""
    path = BUNDLED / f"{source.lower()}.yaml" if source.lower() in bundled_names() else Path(source)
    try:
        with path.open("rb") as file:
            return parse_scenario(file.read(MOST_BYTES + 1))
    except OSError as error:
        names = ", ".join(bundled_names())
        raise InputError(f"{source}: {error.strerror}. The bundled scenarios are {names}") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def scenario_from(name: str, text: str = "") -> Scenario:
    """A bundled one, or this YAML. A run's options never name a file, which a worker would then read."""
    if text.strip():
        return parse_scenario(text)
    if name.lower() not in bundled_names():
        raise InputError(f"there is no bundled scenario {name!r}; there are {', '.join(bundled_names())}")
    return load_scenario(name)


def scenario_for(options: Options) -> Scenario:
    scenario = scenario_from(options.scenario, options.yaml)
    seed = scenario.seed if options.seed is None else options.seed
    duration = parse_duration(options.duration) if options.duration else scenario.duration
    return check(msgspec.structs.replace(scenario, seed=seed, duration=duration))


@lru_cache(1)  # a run's text is checked before it starts, and each of its trials reads it again
def parse_scenario(text: str | bytes) -> Scenario:
    if len(text) > MOST_BYTES:
        raise InputError(f"a scenario may have {MOST_BYTES // 10**6} MB at most")
    try:
        # Text pasted from a web page has no-break spaces, which YAML would take for letters.
        text = yaml.reader.Reader(text).prefix(len(text)).rstrip("\0").replace("\N{NO-BREAK SPACE}", " ")
        _check_depth(text)
        root = yaml.compose(text, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = ", such as a tab or a backtick" if "cannot start any token" in str(error.problem) else ""
        raise InputError(f"line {line}: this is not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError("this is not UTF-8 or UTF-16 text") from None
    if root is None:
        raise InputError("the scenario is empty")
    try:
        plain = _Reader().read(root, inspect.type_info(Scenario), "")
        return check(msgspec.convert(plain, Scenario, strict=False))
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        problem = re.sub(r"Expected `str` matching regex.*", "use letters, digits, '.', '_' and '-'", problem)
        problem = problem.replace("Object missing", "missing").replace("`float`", "a number")
        problem = (
            problem.replace("`int`", "a whole number").replace("`str`", "text").replace("`array`", "a list")
        )
        raise InputError(f"{field.rstrip('`') or 'scenario'}: {problem[0].lower()}{problem[1:]}") from None


def _check_depth(text: str | bytes) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MOST_DEPTH:
            raise InputError(f"a scenario may nest {MOST_DEPTH} levels at most")


class _Reader:
    def __init__(self) -> None:
        self._values = 0

    def read(self, node: yaml.Node, kind: inspect.Type, field: str) -> Any:
        self._count()
        if isinstance(kind, inspect.UnionType):
            kind = self._member(node, kind, field)
        unit = None
        if isinstance(kind, inspect.Metadata):
            unit, kind = (kind.extra or {}).get("unit"), kind.type
        if isinstance(kind, inspect.StructType):
            return self._struct(node, kind, field)
        if isinstance(kind, inspect.DictType):
            return {
                key: self.read(value, kind.value_type, f"{field}.{key}")
                for key, value in self._pairs(node, field)
            }
        if isinstance(kind, inspect.VarTupleType | inspect.TupleType):
            if not isinstance(node, yaml.SequenceNode):
                raise _error(node, field, "expected a list, such as [a, b]")
            item = kind.item_type if isinstance(kind, inspect.VarTupleType) else kind.item_types[0]
            return [self.read(one, item, f"{field}[{index}]") for index, one in enumerate(node.value)]
        if not isinstance(node, yaml.ScalarNode):
            raise _error(node, field, "expected one value")
        return _scalar(node, kind, unit, field)

    def _count(self) -> None:
        self._values += 1
        if self._values > MOST_VALUES:
            raise InputError(
                f"a scenario may have {MOST_VALUES:,} values at most, with its aliases spelled out"
            )

    def _member(self, node: yaml.Node, union: inspect.UnionType, field: str) -> inspect.Type:
        tagged = {str(one.tag): one for one in union.types if isinstance(one, inspect.StructType) and one.tag}
        if not tagged:
            return union.types[0]  # the other is None
        tag = {_word(key): value.value for key, value in self._pairs(node, field)}.get("kind")
        if found := tagged.get(_word(str(tag)).replace("_", "-").replace("neighbor", "neighbour")):
            return found
        raise _error(node, f"{field}.kind", f"expected one of {', '.join(tagged)}")

    def _struct(self, node: yaml.Node, kind: inspect.StructType, field: str) -> dict[str, Any]:
        types = {one.name: one.type for one in kind.fields}
        found: dict[str, Any] = {kind.tag_field: kind.tag} if kind.tag_field else {}
        for key, value in self._pairs(node, field):
            name, where = _word(key), f"{field}.{key}".lstrip(".")
            if name not in types and name != kind.tag_field:
                close = difflib.get_close_matches(name, types, 1)
                hint = f"did you mean {close[0]}?" if close else f"the fields are {', '.join(types)}"
                if key[:1].isdigit():  # within braces, a comma ends the value before it
                    hint = "write numbers with a decimal point and without commas"
                raise _error(value, where, f"unknown field; {hint}")
            if name in types and not value.tag.endswith(":null"):
                found[name] = self.read(value, types[name], where)
        return found

    def _pairs(self, node: yaml.Node, field: str, depth: int = 0) -> list[tuple[str, yaml.Node]]:
        """Those merged in with `<<` come first, so that the mapping's own win."""
        if not isinstance(node, yaml.MappingNode) or depth > MOST_DEPTH:
            raise _error(node, field, "expected fields, such as `name: web`")
        merged: list[tuple[str, yaml.Node]] = []
        own: dict[str, tuple[str, yaml.Node]] = {}
        for key, value in node.value:
            self._count()
            if not isinstance(key, yaml.ScalarNode):
                raise _error(key, field, "a field's name must be text")
            if key.value == "<<":
                for source in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    merged += self._pairs(source, field, depth + 1)
            elif _word(key.value) in own:
                raise _error(key, f"{field}.{key.value}".lstrip("."), "it is given twice")
            else:
                own[_word(key.value)] = key.value, value
        return [*merged, *own.values()]


def _scalar(node: yaml.ScalarNode, kind: inspect.Type, unit: str | None, field: str) -> str | float:
    text: str = node.value.strip()
    if unit == "duration":
        return parse_duration(text, f"line {node.start_mark.line + 1}: {field}")
    if unit == "size":
        if size := _SIZE.fullmatch(text.lower()):
            return float(size[1]) * float((1024 if size[3] else 1000) ** (1 + "kmgt".index(size[2])))
        if text != "0":
            raise _error(node, field, f"expected a size with a unit, such as 512Mi or 2Gi, not {text!r}")
    if unit == "cores" and re.fullmatch(r"\d{1,12}m", text):
        return int(text[:-1]) / 1000
    if isinstance(kind, inspect.FloatType | inspect.IntType) and "," in text:
        raise _error(node, field, f"write {text!r} with a decimal point and without commas")
    if isinstance(kind, inspect.EnumType):
        return next((str(one.value) for one in kind.cls if one.value.lower() == text.lower()), text)
    return _TRUTHS.get(text.lower(), text) if isinstance(kind, inspect.BoolType) else text


def _word(text: str) -> str:
    return re.sub(r"[-\s]", "_", text.strip().lower())


def _error(node: yaml.Node, field: str, problem: str) -> InputError:
    return InputError(f"line {node.start_mark.line + 1}: {field or 'scenario'}: {problem}")


def dump_scenario(scenario: Scenario) -> str:
    """YAML that `parse_scenario` reads back to the same scenario."""
    plain = _with_units(msgspec.to_builtins(scenario), inspect.type_info(Scenario))
    return yaml.dump(
        plain, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def _with_units(value: Any, kind: inspect.Type) -> Any:
    if value is None:
        return None
    if isinstance(kind, inspect.UnionType):
        tag = value.get("kind") if isinstance(value, dict) else None
        kind = next(one for one in kind.types if getattr(one, "tag", None) == tag)
    if isinstance(kind, inspect.StructType):
        types = {one.name: one.type for one in kind.fields}
        return {key: _with_units(one, types[key]) if key in types else one for key, one in value.items()}
    if isinstance(kind, inspect.VarTupleType | inspect.TupleType):
        item = kind.item_type if isinstance(kind, inspect.VarTupleType) else kind.item_types[0]
        return [_with_units(one, item) for one in value]
    unit = (kind.extra or {}).get("unit") if isinstance(kind, inspect.Metadata) else None
    if unit == "duration":
        return f"{np.format_float_positional(value, trim='-')}s"
    return f"{np.format_float_positional(value / MIB, trim='-')}Mi" if unit == "size" else value
