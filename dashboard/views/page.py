"""What every view shares: its address as checked values, its run, and the sidebar and header."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import wraps
from typing import Any

from django import forms
from django.core.exceptions import BadRequest
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_safe

from controlplane.models import Run
from controlplane.records.journal import unresolved_entries
from controlplane.records.pauses import open_pauses
from dashboard import queries, wording
from dashboard.accounts import role_of

SIDEBAR = {
    "Control": [
        ("/", "Overview", "layout-dashboard"),
        ("/agents/", "Agents", "users"),
        ("/decisions/", "Decisions and events", "git-commit-horizontal"),
        ("/evidence/", "Evidence", "shield-check"),
        ("/learning/", "Learning and artifacts", "brain"),
    ],
    "Comparison": [
        ("/comparison/", "Summary", "scale"),
        ("/comparison/trends/", "Trends", "chart-line"),
        ("/comparison/objectives/", "Objectives", "target"),
        ("/comparison/responses/", "Responses", "zap"),
    ],
}
RANGES = {"1h": 1, "6h": 6, "24h": 24, "7d": 168, "all": None}
MOST_COMPARED = 50
_CALENDAR = [
    MinValueValidator(datetime(1900, 1, 1, tzinfo=UTC)),
    MaxValueValidator(datetime(9000, 1, 1, tzinfo=UTC)),
]


def _id() -> forms.IntegerField:
    return forms.IntegerField(min_value=1, max_value=2**53)


_SINGLE: dict[str, forms.Field] = {
    **{name: _id() for name in ("before", "page", "attention", "record")},
    **{name: forms.DateTimeField(validators=_CALENDAR) for name in ("since", "until")},
    **{name: forms.CharField(max_length=400) for name in ("service", "role", "outcome", "show", "kind", "q")},
    "last": forms.ChoiceField(choices={name: name for name in RANGES}),
}


@dataclass
class Address:
    """A view's whole state is in its address, so that any page can be shared, and refreshed in place."""

    runs: list[int]  # the first is the one in view, and a comparison's baseline
    open: list[int]
    values: dict[str, Any]
    range: str = ""  # the named one that `period` chose

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def period(self, end: datetime | None, usual: str = "all") -> tuple[datetime | None, datetime | None]:
        """A named range counts back from the end of the data, not from now."""
        if self["since"] or self["until"]:
            return self["since"], self["until"]
        self.range = self["last"] or usual
        hours = RANGES[self.range]
        return (wording.to_datetime(end.timestamp() - 3600 * hours) if hours and end else None), None


def read_address(request: HttpRequest) -> Address:
    def clean(name: str, field: forms.Field, text: str | None) -> Any:
        try:
            return field.clean(text) if text else None
        except forms.ValidationError as error:
            raise BadRequest(f"The address has a bad value for “{name}”. {error.messages[0]}") from error

    runs, opened = (
        [clean(name, _id(), text) for text in request.GET.getlist(name) if text] for name in ("run", "open")
    )
    if len(runs) > MOST_COMPARED:
        raise BadRequest(f"A comparison holds {MOST_COMPARED} runs at most.")
    values = {name: clean(name, field, request.GET.get(name)) for name, field in _SINGLE.items()}
    return Address(list(dict.fromkeys(runs)), opened, values)


def runs_of(address: Address) -> list[Run]:
    runs = queries.runs_in_order(address.runs)
    if missing := set(address.runs) - {run.pk for run in runs}:
        raise Http404(f"There is no run {min(missing)}.")
    return runs


def frame(request: HttpRequest, run: Run | None = None) -> dict[str, Any]:
    age = (timezone.now() - run.data_at).total_seconds() if run and run.data_at else None
    return {
        "sidebar": SIDEBAR,
        "ranges": RANGES,
        "run": run,
        "data_age": None if age is None else max(0, round(age)),
        "recent_runs": queries.top_runs()[:10],
        "blocking": queries.tally(unresolved_entries()),
        "pause": open_pauses().first(),
        "account_role": role_of(request.user),  # type: ignore[arg-type]
    }


Content = Callable[[Address, Any], dict[str, Any]]


def view(
    template: str, kinds: Collection[str] = (), needs_run: bool = True
) -> Callable[[Content], Callable[[HttpRequest], HttpResponse]]:
    """Makes a page of `content(address, run)`. `kinds` are the runs that it prefers when none is named."""

    def decorate(content: Content) -> Callable[[HttpRequest], HttpResponse]:
        @require_safe
        @gzip_page
        @wraps(content)
        def page(request: HttpRequest) -> HttpResponse:
            address = read_address(request)
            named = runs_of(address)
            run = named[0] if named else queries.usual_run(kinds) or (queries.usual_run() if kinds else None)
            context = frame(request, run) | {"address": address, **address.values}
            if run or not needs_run:
                context |= content(address, run)
            return render(request, f"dashboard/{template}.html", context | {"no_run": needs_run and not run})

        return page

    return decorate
