"""From one written date to the format that reads all that are written like it."""

import re
from dataclasses import dataclass

_NUMERIC = r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|(?<!-)\d\d)"
_NAMED = r"\d\d?(?P<mark>[-/ ])(?P<month>[A-Za-z]{3,9})(?P=mark)(?P<year>\d{4}|\d\d)"
_DATES = {
    r"\d{4}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?": "%Y{mark}%m{mark}%d",
    _NUMERIC: "{order}{mark}{year}",
    _NAMED: "%d{mark}{month}{mark}{year}",
    r"(?P<month>[A-Za-z]{3,9}) \d\d?(?P<mark>,? )\d{4}": "{month} %d{mark}%Y",
}
_TIME = (
    r"(?:(?P<gap>[Tt:]|,? +(?:@ )?)\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> ?[AaPp][Mm])?"
    r"(?P<space> ?)(?P<zone>[Zz]|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?P<weekday>(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun), )?"
_COMPACT = {
    r"20\d\d[01]\d[0-3]\dT\d{6}Z": "%Y%m%dT%H%M%SZ",
    r"20\d\d[01]\d[0-3]\dT\d{6}": "%Y%m%dT%H%M%S",
    r"20\d\d[01]\d[0-3]\d{7}": "%Y%m%d%H%M%S",
    r"20\d\d[01]\d[0-3]\d{5}": "%Y%m%d%H%M",
}
DAY_OR_MONTH_FIRST = r"^(?:[A-Za-z]{3}, )?(\d\d?)[-/](\d\d?)[-/]\d"


@dataclass(frozen=True)
class Spelling:
    format: str
    zoned: bool


def spelling_of(text: str, *, day_first: bool = True) -> Spelling | None:
    for pattern, form in _COMPACT.items():
        if re.fullmatch(pattern, text):
            return Spelling(form, form.endswith("Z"))
    for pattern, template in _DATES.items():
        if found := re.fullmatch(_WEEKDAY + pattern + _TIME, text):
            parts = found.groupdict("")
            date = template.format(
                mark=parts["mark"],
                order=parts["mark"].join(("%d", "%m") if day_first else ("%m", "%d")),
                month="%b" if len(parts.get("month", "")) == 3 else "%B",
                year="%y" if len(parts.get("year", "")) == 2 else "%Y",
            )
            return Spelling("%a, " * bool(parts["weekday"]) + date + _time_format(parts), bool(parts["zone"]))
    return None


def _time_format(parts: dict[str, str]) -> str:
    if not parts["gap"]:
        return ""
    clock = ("%I:%M" if parts["half"] else "%H:%M") + ":%S" * bool(parts["seconds"])
    half = parts["half"][:-2] + "%p" if parts["half"] else ""
    zone = "%#z" if parts["zone"].startswith(("+", "-")) else parts["zone"]
    return parts["gap"] + clock + "%.f" * bool(parts["fraction"]) + half + parts["space"] + zone
