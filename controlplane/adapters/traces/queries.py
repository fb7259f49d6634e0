"""Exports of `increase()`, whose values are the requests of a whole range and not of a second."""

import re

import numpy as np

from controlplane.adapters.tables.source import shown
from controlplane.contracts.durations import parse_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.trace import Series

EXPORT_AGAIN = "export rate() instead, or give --unit count if its range is the step, or per-minute for [1m]"
_RANGE = r"((?:\d{1,9}(?:ms|[smhdw]))+)"
_MOST_SCRAPES = 720  # in one range: an hour of 5 s


def increase_range(name: str) -> float | None:
    """The seconds that each value covers, where the name is a query or a recording rule that says so."""
    query = re.sub(r"(?<!\$)\{[^{}]*\}", "", name).lower()
    if recorded := re.search(rf"[:_]increase_?{_RANGE}\b", query):
        ranges = [recorded[1]]
    elif re.search(r"\b(increase|delta) ?\(", query) and not re.search(r"[*/]", query):
        ranges = re.findall(r"\[ ?([^\]: ]*)", query)
    else:
        return None
    seconds = {parse_duration(text) if re.fullmatch(_RANGE, text) else 0 for text in ranges}
    if len(seconds) != 1 or 0 in seconds:
        raise InputError(f"{shown(name)} is an increase() whose range is not plain from it; {EXPORT_AGAIN}")
    return seconds.pop()


def looks_like_increase(values: Series) -> bool:
    """For an answer that has lost its query.

    Over n scrapes, increase() gives a whole count times n / (n - 1), or just the count. rate() divides that
    by the range, so its values fall on those multiples only by chance.
    """
    distinct = np.unique(values[values > 0])
    if len(distinct) < 5:
        return False
    scrapes = np.arange(2, _MOST_SCRAPES + 1)
    counts = np.outer(np.r_[1, (scrapes - 1) / scrapes], distinct[:: len(distinct) // 500 + 1])
    whole = np.abs(counts - np.rint(counts)) < 1e-6
    return bool(whole.mean(axis=1).max() > 0.6)
