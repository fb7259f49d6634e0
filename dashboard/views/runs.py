"""The list of runs, and everything that a person does from a page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from controlplane.contracts.errors import InputError
from controlplane.models import JournalEntry, Run
from controlplane.records import pauses
from controlplane.records import runs as run_states
from controlplane.records.snapshots import import_snapshot
from dashboard import actions, downloads, queries
from dashboard.differences import setting
from dashboard.forms import RunForm
from dashboard.results import home_of
from dashboard.views.page import Address, frame, read_address, runs_of, view

DOWNLOADS = {"snapshot": downloads.snapshot, "csv": downloads.table, "report": downloads.report}


@view("runs", needs_run=False)
def listing(address: Address, run: Run | None) -> dict[str, Any]:
    runs = queries.top_runs()
    if address["q"]:
        runs = runs.filter(name__icontains=address["q"])
    page = queries.newest([runs], "id", address["before"])
    return {
        "rows": page,
        "homes": {one.pk: home_of(one) for one in page.rows},
        "watch_all": True,
        "run": None,
    }


@view("run")
def detail(address: Address, run: Run) -> dict[str, Any]:
    children = run.children.defer("result", "prediction")
    return {
        "home": home_of(run),
        "startable": run.kind in actions.startable(),
        "options": [(name, setting(value)) for name, value in sorted(run.options.items())],
        "children": queries.newest([children], "id", address["before"]),
    }


@require_http_methods(["GET", "HEAD", "POST"])
def new(request: Any, kind: str = "replay") -> HttpResponse:
    actions.check_operator(request.user)
    kinds = actions.startable()
    if kind not in kinds:
        raise Http404("There is no such kind of run.")
    if request.method == "POST":
        form = RunForm(kind, request.user, request.POST, request.FILES)
        if form.is_valid():
            return redirect(home_of(form.start()))
    else:
        like = runs_of(read_address(request))
        form = RunForm(kind, request.user, initial=like[0].options if like and like[0].kind == kind else None)
    titles = {
        name: kinds[name].title for name in sorted(kinds, key=lambda name: name not in ("replay", "simulate"))
    }
    return render(request, "dashboard/new.html", frame(request) | {"form": form, "kinds": titles})


@require_safe
def download(request: HttpRequest, form: str) -> HttpResponseBase:
    runs = runs_of(read_address(request))
    if form not in DOWNLOADS or not runs:
        raise Http404("Choose at least one run to download.")
    return DOWNLOADS[form](runs)


def _act(back: str) -> Callable[[Callable[..., str | None]], Callable[..., HttpResponse]]:
    """An operator's POST. It returns where to go next; a refusal goes `back` with its reason."""

    def decorate(action: Callable[..., str | None]) -> Callable[..., HttpResponse]:
        @require_POST
        @wraps(action)
        def answer(request: Any, **arguments: int) -> HttpResponse:
            actions.check_operator(request.user)
            try:
                return redirect(action(request, **arguments) or back)
            except InputError as error:
                messages.error(request, f"{str(error)[:1].upper()}{str(error)[1:]}.")
                return redirect(back)

        return answer

    return decorate


def _typed(request: HttpRequest, name: str) -> str:
    return request.POST.get(name, "").replace("\0", "")[:2000]


@_act("/runs/")
def cancel(request: Any, pk: int) -> str:
    run_states.cancel(get_object_or_404(Run, pk=pk))
    return f"/run/?run={pk}"


@_act("/runs/")
def repeat(request: Any, pk: int) -> str:
    return home_of(actions.repeat(get_object_or_404(Run, pk=pk), request.user))


@_act("/runs/")
def load(request: Any) -> str:
    if "file" not in request.FILES:
        raise InputError("choose a snapshot file to import")
    first, *others = import_snapshot(request.FILES["file"])
    messages.success(request, f"Imported {', '.join(run.name for run in (first, *others))}.")
    return (
        "/comparison/?" + "&".join(f"run={run.pk}" for run in (first, *others)) if others else home_of(first)
    )


@_act("/evidence/")
def resolve(request: Any, pk: int) -> None:
    entry = get_object_or_404(JournalEntry, pk=pk)
    actions.resolve(entry, request.user, _typed(request, "note"))
    messages.success(request, f"Resolved under your name. {entry.resource} is no longer blocked.")


@_act("/evidence/")
def pause_writes(request: Any) -> None:
    pauses.pause_writes(request.user.get_username(), _typed(request, "reason"))


@_act("/evidence/")
def resume_writes(request: Any) -> None:
    pauses.resume_writes(request.user.get_username())
