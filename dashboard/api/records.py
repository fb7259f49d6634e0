"""Records of what happened. They are read-only, but for resolving a write and pausing writes."""

from typing import Any

import django_filters as filters
from django import forms
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, viewsets
from rest_framework import serializers as drf
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane import models
from controlplane.records.artifacts import content_of
from controlplane.records.pauses import pause_writes, resume_writes
from dashboard import actions, queries
from dashboard.api import serializers
from dashboard.downloads import attachment


class Id(filters.NumberFilter):
    field_class = forms.IntegerField

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, min_value=0, max_value=2**53, **kwargs)


def filter_by(model: Any, *names: str, **declared: filters.Filter) -> type[filters.FilterSet]:
    """A link is filtered by its id, so that the linked table is never loaded as choices."""
    links = {name: Id(f"{name}_id") for name in names if model._meta.get_field(name).is_relation}
    meta = type("Meta", (), {"model": model, "fields": [name for name in names if name not in links]})
    return type(f"{model.__name__}Filter", (filters.FilterSet,), {"Meta": meta, **links, **declared})


def period(field: str) -> dict[str, filters.Filter]:
    return {
        "since": filters.IsoDateTimeFilter(field, "gte"),
        "until": filters.IsoDateTimeFilter(field, "lte"),
    }


def checked(serializer: type[drf.Serializer[Any]], data: Any) -> dict[str, Any]:
    given = serializer(data=data)
    given.is_valid(raise_exception=True)
    return dict(given.validated_data)


class Records(viewsets.ReadOnlyModelViewSet):  # type: ignore[type-arg]
    lookup_value_regex = "[0-9]{1,18}"


class Decisions(Records):
    """Cycles, and spans of quiet ones. To follow a run, ask for those `after` the last `seq` seen."""

    queryset = models.Decision.objects.all()
    serializer_class = serializers.Decision
    has_seq = True
    filterset_class = filter_by(
        models.Decision, "run", "entry", "service", "role", "code", after=Id("seq", "gt"), **period("at")
    )


class Events(Records):
    """Faults, incidents and losses of sight. They share `seq` with their run's decisions."""

    queryset = models.Event.objects.all()
    serializer_class = serializers.Event
    has_seq = True
    filterset_class = filter_by(models.Event, "run", "service", "kind", after=Id("seq", "gt"), **period("at"))


class Proposals(Records):
    """Proposals and advice, each with what became of it in one cycle."""

    queryset = models.Proposal.objects.all()
    serializer_class = serializers.Proposal
    filterset_class = filter_by(
        models.Proposal, "run", "decision", "service", "role", "outcome", "ref", **period("at")
    )


class Services(Records):
    """Each service as its run last saw it."""

    queryset = models.ServiceStatus.objects.all()
    serializer_class = serializers.ServiceStatus
    filterset_class = filter_by(models.ServiceStatus, "run", "service", "tenant", "mode", "attention")


class Journal(Records):
    """Writes, from intent to outcome."""

    queryset = models.JournalEntry.objects.all()
    serializer_class = serializers.JournalEntry
    filterset_class = filter_by(
        models.JournalEntry,
        *("run", "state", "live", "scope", "service", "operation_id"),
        unresolved=filters.BooleanFilter(method=lambda rows, _, wanted: queries.unresolved(rows, wanted)),
        **period("created_at"),
    )

    @extend_schema(request=serializers.Resolution)
    @action(["post"], detail=True)
    def resolve(self, request: Any, pk: str) -> Response:
        """Unblock the resource of a pending, submitted or unknown write, under your name."""
        actions.resolve(
            self.get_object(), request.user, checked(serializers.Resolution, request.data)["note"]
        )
        return Response(self.get_serializer(self.queryset.get(pk=pk)).data)


class Evaluations(Records):
    """What the independent evaluator, or someone outside, found."""

    queryset = models.EvaluationRecord.objects.all()
    serializer_class = serializers.EvaluationRecord
    filterset_class = filter_by(models.EvaluationRecord, "run", "kind", "name", "basis", "verdict")


class Artifacts(Records):
    """Stored traces, models and policies."""

    queryset = models.Artifact.objects.defer("content")
    serializer_class = serializers.Artifact
    filterset_class = filter_by(models.Artifact, "run", "kind", "name", "active")

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(detail=True)
    def content(self, request: Request, pk: str) -> HttpResponse:
        artifact = self.get_object()
        content = content_of(artifact, artifact.format_version)
        return attachment(content, f"{artifact.kind}-{artifact.pk}", "application/octet-stream")


class Leases(mixins.ListModelMixin, viewsets.GenericViewSet):  # type: ignore[type-arg]
    """Who may write to each cluster scope."""

    queryset = models.WriterLease.objects.order_by("scope")
    serializer_class = serializers.WriterLease
    pagination_class = None


class Pauses(Records):
    """While a pause has no end, no run writes to any cluster."""

    queryset = models.Pause.objects.all()
    serializer_class = serializers.Pause
    filterset_class = filter_by(models.Pause, open=filters.BooleanFilter("ended_at", "isnull"))

    @extend_schema(request=serializers.PauseReason)
    def create(self, request: Request) -> Response:
        """Stop all writes."""
        reason = checked(serializers.PauseReason, request.data)["reason"]
        return Response(self.get_serializer(pause_writes(request.user.get_username(), reason)).data, 201)

    @extend_schema(request=None, responses=serializers.Resumed)
    @action(["post"], detail=False)
    def resume(self, request: Request) -> Response:
        """Allow writes again."""
        return Response({"was_paused": resume_writes(request.user.get_username())})
