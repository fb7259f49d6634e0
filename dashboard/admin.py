"""The admin. Runs start, stop and repeat here; records of what happened can only be read."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from django.utils.functional import cached_property
from django.utils.html import format_html

from controlplane import models
from controlplane.contracts.errors import InputError
from controlplane.records import runs
from dashboard import actions, queries
from dashboard.forms import RunForm
from dashboard.results import home_of


class Site(admin.AdminSite):
    site_header = site_title = "Cloud Orchestrator"
    index_title = "Admin"

    @method_decorator(login_not_required)
    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """There is one login page, because that one limits guesses."""
        if request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied("The admin is for operators and administrators.")
        return redirect("/admin/" if request.user.is_authenticated else f"/login/?{request.GET.urlencode()}")


site = Site(name="admin")


class CappedPaginator(Paginator):  # type: ignore[type-arg]
    @cached_property
    def count(self) -> int:
        return min(queries.tally(self.object_list), queries.MOST_COUNTED)  # type: ignore[arg-type]


class Record(admin.ModelAdmin):  # type: ignore[type-arg]
    paginator = CappedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = queries.PAGE
    sortable_by = ()
    ordering = ("-pk",)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return bool(request.user.is_staff)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


for _model, _columns in {
    models.Decision: ("at", "run_id", "seq", "code", "role", "service", "action"),
    models.Proposal: ("at", "run_id", "role", "summary", "outcome"),
    models.Event: ("at", "run_id", "kind", "service", "text"),
    models.JournalEntry: ("created_at", "run_id", "summary", "state", "live", "resolved_by"),
    models.ServiceStatus: ("service", "run_id", "attention", "replicas", "ready"),
    models.EvaluationRecord: ("name", "kind", "basis", "verdict", "created_at"),
    models.Pause: ("since", "by", "reason", "ended_at", "ended_by"),
    models.WriterLease: ("scope", "holder", "fence", "expires_at"),
}.items():
    site.register(_model, Record, list_display=_columns)


@admin.register(models.Artifact, site=site)
class ArtifactAdmin(Record):
    list_display = ("name", "kind", "active", "created_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.Artifact]:
        return models.Artifact.objects.defer("content")


@admin.register(models.Run, site=site)
class RunAdmin(Record):
    list_display = ("name", "kind", "source", "state", "created_by", "created_at", "dashboard")
    list_filter = ("state", "kind", "source", ("parent", admin.EmptyFieldListFilter))
    search_fields = ("name",)
    actions = ("cancel", "repeat")

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.Run]:
        return models.Run.objects.defer("result", "prediction")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def view_on_site(self, run: models.Run) -> str:
        return home_of(run)

    def dashboard(self, run: models.Run) -> str:
        return format_html('<a href="{}">Open</a>', home_of(run))

    def add_view(self, request: Any, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        kinds = {name: options.title for name, options in actions.startable().items()}
        kind = request.GET.get("kind") if request.GET.get("kind") in kinds else "replay"
        form = RunForm(
            kind, request.user, *((request.POST, request.FILES) if request.method == "POST" else ())
        )
        if form.is_valid():
            return redirect(home_of(form.start()))
        context = {"form": form, "kinds": kinds, "title": "Start a run"}
        return render(request, "admin/start_run.html", self.admin_site.each_context(request) | context)

    @admin.action(description="Cancel the selected runs")
    def cancel(self, request: HttpRequest, chosen: QuerySet[models.Run]) -> None:
        for run in chosen.filter(state__in=models.Run.ACTIVE):
            runs.cancel(run)
            messages.success(request, f"Asked {run} to stop.")

    @admin.action(description="Repeat the selected runs")
    def repeat(self, request: Any, chosen: QuerySet[models.Run]) -> None:
        for run in chosen:
            try:
                messages.success(request, f"Started {actions.repeat(run, request.user)}.")
            except (InputError, PermissionDenied) as error:
                messages.error(request, f"{run} was not repeated: {error}")


@admin.register(User, site=site)
class AccountAdmin(UserAdmin):  # type: ignore[type-arg]
    """Without groups or single permissions: the two flags are the whole of an account's role."""

    list_display = ("username", "is_active", "is_staff", "is_superuser", "last_login")
    list_filter = ()
    fieldsets = (
        (None, {"fields": ("username", "password", "is_active")}),
        (
            "Role",
            {
                "description": "Neither: a viewer. Staff: an operator. Both: an administrator.",
                "fields": ("is_staff", "is_superuser"),
            },
        ),
    )

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Deactivate instead: records name the account, and Django's confirmation page prints its token."""
        return False
