"""What a series measures, judged by its name, the unit in its cells and the way its values move."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from controlplane.adapters.tables.layout import key
from controlplane.adapters.tables.source import shown
from controlplane.adapters.tables.table import listed
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import Unit
from controlplane.contracts.trace import Series

UNIT_OPTIONS = "--unit count (requests in each row), per-second, per-minute or counter (a running total)"
_RATES: dict[Unit, str] = {
    "per-second": r"[rqt]ps|reqps|i?rate\d+[smh]|ops$|(per|/) ?(s|secs?|second)",
    "per-minute": r"[rq]pm|(per|/) ?(m|mins?|minute)",
    "per-hour": r"(per|/) ?(h|hr|hour)",
}
_COUNTED = (
    r"requests?|requestcount|reqs?|hits|invocations|calls|queries|count|arrivals|views|pageviews|visits"
)
_RESOURCES = (
    r"cpu|cores|mem|memory|ram|swap|disk|iops|usage|util|utili[sz]ation|network|recv|trans|receive|transmit|"
    r"bytes?|bits|[kmgt]i?b|percent|pct|replicas|pods|temperature|flight|inflight|concurrent|connections"
)
_PER_REQUEST = r"\w*(latency|duration|tokens?)|elapsed|seconds|ms|p\d\d|size|length|response ?time"
_IDENTIFYING = (
    r"status|(status)?code|(request)?id|path|url|uri|method|endpoint|route|agent|client|ip|port|index"
)


def _words(name: str) -> str:
    """`sum(rate(httpRequests_total{job="disk"}[5m]))` is `sum rate http requests total 5m`."""
    plain = re.sub(r"\{[^{}]*\}|\bby ?\([^()]*\)", " ", name[:500])
    return " ".join(re.findall(r"[^\W_]+|/", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()))


def _says(name: str, pattern: str) -> bool:
    return re.search(rf"(^| )({pattern})( |$)", _words(name)) is not None


def measures_resource(name: str) -> bool:
    return _says(name, _RESOURCES) or "%" in name


def identifies_request(name: str) -> bool:
    return _says(name, _IDENTIFYING) and not _says(name, rf"count|total|requests|{_RATES['per-second']}")


def describes_request(name: str) -> bool:
    histogram_count = re.search(r"_(seconds|bytes)_count\b", name)
    return identifies_request(name) or (_says(name, _PER_REQUEST) and not histogram_count)


def could_be_load(name: str) -> bool:
    return not (measures_resource(name) or describes_request(name))


def is_plainly_load(name: str) -> bool:
    """A name such as `requests` or `rps`, beside which `errors` is no rival."""
    return re.fullmatch(r"(total |num )?(requests?|rps|qps|hits|count)( .*)?", _words(name)) is not None


def rate_unit(text: str) -> Unit | None:
    return next((unit for unit, pattern in _RATES.items() if _says(text, pattern)), None)


def unit_in_cells(text: str) -> Unit | None:
    """None for a unit that is not one of requests, such as GiB, ms or Mb/s."""
    if re.fullmatch(_COUNTED, text.lower()):
        return "count"
    return (
        rate_unit(text)
        if re.match(rf"({_COUNTED}|ops|c|r|) ?(/|per )|[rqt]p[sm]|reqps", text.lower())
        else None
    )


def only_grows(values: Series) -> bool:
    """Like a counter: many rises, and hardly a fall."""
    changes = np.diff(values[~np.isnan(values)])
    rises, falls = (changes > 0).sum(), (changes < 0).sum()
    return bool(rises >= 20 and falls <= rises / 20)


def unit_by_name(name: str, values: Series) -> Unit | None:
    if re.search(r"\b(i?rate|increase|delta) ?\(", name):
        scaled = re.search(r"[*/]|increase|delta", re.sub(r"\{[^{}]*\}", "", name))
        return None if scaled else "per-second"
    if unit := rate_unit(name):
        return unit
    changes = np.diff(values[~np.isnan(values)])
    rises, falls = (changes > 0).sum(), (changes < 0).sum()
    named_counter = re.search(r"_(total|count)(\{|\)|$)|counter|cumulative", name, re.IGNORECASE)
    if named_counter and rises > 2 and falls <= max(rises / 5, 1):
        return "counter"
    if _says(name, _COUNTED) and not _says(name, "rate|avg|average|mean|max") and not only_grows(values):
        return "count" if np.nan_to_num(values % 1).max() == 0 else None
    return None


def matching(names: Sequence[str], pattern: str) -> list[str]:
    """The name itself, or else those like it in any letter case, or else those that the pattern fits."""
    if pattern in names:
        return [pattern]
    if "*" in pattern:
        return [name for name in names if fnmatchcase(name.lower(), pattern.lower().replace("[", "[[]"))]
    return [name for name in names if key(name) == key(pattern)]


def choose(names: Sequence[str], pattern: str | None, option: str = "--series") -> list[str]:
    if pattern is None:
        if len(names) > 1:
            raise InputError(
                f"there are {len(names):,} series ({listed(names)}); "
                f"choose one with {option} NAME, or add them up with {option} '*'"
            )
        return list(names)
    if chosen := matching(names, pattern):
        return chosen
    if len(partly := [name for name in names if pattern.lower() in name.lower()]) == 1:
        return partly
    fits = f"several series: {listed(partly)}" if partly else f"none of the series: {listed(names)}"
    raise InputError(f"{option} {shown(pattern)} fits {fits}")
