"""Filters and tags of the dashboard's templates."""

from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import msgspec
from django import template
from django.templatetags.static import static
from django.utils.html import format_html

from controlplane.contracts.ownership import CHARTERS
from dashboard import wording
from dashboard.results import home_of

register = template.Library()
for _name in ("label", "number", "share", "objective", "money", "duration", "when"):
    register.filter(getattr(wording, _name))
register.filter(home_of)

_TONES = {
    "good": "verified finished accepted met win measured control promoted fault-ended incident-closed",
    "bad": "failed unknown rejected missed loss interrupted blind incident-opened",
    "warn": "pending submitted refused inconclusive undecided blocked halted no-data paused fault-started "
    "incident not-applied synthetic",
    "accent": "selected running live",
    "info": "advised advise modelled proposed resolved",
}
TONE = {word: tone for tone, words in _TONES.items() for word in words.split()}
_PLACE_IN_LIST = ("before", "open", "page")


@register.simple_tag
def badge(word: str, text: str = "") -> str:
    return format_html(
        '<span class="badge {}">{}</span>', TONE.get(word, "plain"), text or wording.label(word)
    )


@register.simple_tag
def icon(name: str) -> str:
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("vendor/lucide.svg"), name
    )


@register.simple_tag
def role(letter: str) -> str:
    title = next((charter.title for one, charter in CHARTERS.items() if one == letter), "")
    return format_html('<span class="role" title="{}">{}</span>', title, letter) if letter else ""


@register.simple_tag(takes_context=True)
def go(context: template.Context, path: str, **values: Any) -> str:
    """Another view of the same run."""
    return _address(path, {"run": getattr(context.get("run"), "pk", None)} | values)


@register.simple_tag(takes_context=True)
def here(context: template.Context, **values: Any) -> str:
    """This view with some filters changed, from the top of its list."""
    request = context["request"]
    kept = {name: given for name, given in request.GET.lists() if name not in _PLACE_IN_LIST}
    return go(context, request.path, **kept | values)


def _address(path: str, values: dict[str, Any]) -> str:
    given = {
        name: value.strftime("%Y-%m-%dT%H:%M:%SZ") if isinstance(value, datetime) else value
        for name, value in values.items()
        if value not in (None, "")
    }
    return f"{path}?{urlencode(given, doseq=True, safe=':/')}" if given else path


@register.filter
def moment(seconds: float, shift: float = 0) -> datetime | None:
    return wording.to_datetime(seconds + shift)


@register.filter
def pretty(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()


@register.filter
def get(mapping: Any, key: Any) -> Any:
    return mapping.get(key)
