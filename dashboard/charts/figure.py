"""The parts that all charts share."""

from html import escape
from typing import Any

import msgspec
from django.utils.safestring import SafeString, mark_safe

Trace = dict[str, Any]


def text(words: str) -> str:
    """Plotly reads a subset of HTML in every label, links included."""
    return escape(words, quote=False)


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    return {
        **({"title": {"text": text(title), "standoff": 10, "font": {"size": 12}}} if title else {}),
        "gridcolor": "--grid",
        "zerolinecolor": "--border",
        "linecolor": "--border",
        "automargin": True,
    } | settings


def chart(name: str, description: str, traces: list[Trace], height: int, **layout: Any) -> dict[str, Any]:
    """What the template `chart.html` draws. The description is for those who cannot see it."""
    shared = {
        "height": height,
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": "--muted"},
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hoverlabel": {
            "bgcolor": "--raised",
            "bordercolor": "--border",
            "font": {"color": "--text"},
            "namelength": 40,
        },
        "uirevision": name,
    }
    return {
        "name": name,
        "description": description,
        "height": height,
        "json": _script_safe(traces, shared | layout),
    }


def _script_safe(traces: list[Trace], layout: dict[str, Any]) -> SafeString:
    """Not `json_script`, because a gap must become null, and msgspec does that for NaN."""
    encoded = msgspec.json.encode({"data": traces, "layout": layout}).decode()
    return mark_safe(encoded.replace("<", "\\u003c"))
