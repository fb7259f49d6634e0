"""Runs, and the files that go in and out: traces and snapshots."""

from math import inf
from typing import Any

import msgspec
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.contracts.options import parse_options
from controlplane.models import Run
from controlplane.records import runs
from controlplane.records.artifacts import save_trace
from controlplane.records.series import read_series
from controlplane.records.snapshots import import_snapshot
from dashboard import actions, downloads, queries
from dashboard.api import serializers
from dashboard.api.records import Records, checked, filter_by, period
from dashboard.api.schema import NEW_RUN


class Runs(Records):
    """Jobs of every kind. A list leaves out each run's result."""

    queryset = Run.objects.all()
    filterset_class = filter_by(Run, "kind", "state", "source", "parent", "imported", **period("created_at"))

    def get_queryset(self) -> Any:
        return self.queryset.defer("result", "prediction") if self.action == "list" else self.queryset.all()

    def get_serializer_class(self) -> Any:
        return serializers.RunSummary if self.action == "list" else serializers.Run

    @extend_schema(request={"application/json": NEW_RUN})
    def create(self, request: Any) -> Response:
        """Start a run. Naming a cluster, an address or a file needs an administrator."""
        given = checked(serializers.RunRequest, request.data)
        run = actions.start(parse_options(given["kind"], given["options"]), request.user, given["name"])
        return Response(serializers.Run(run).data, 201)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        """A queued run ends at once, and a running one at its next step."""
        runs.cancel(self.get_object())
        return Response(serializers.Run(Run.objects.get(pk=pk)).data)

    @extend_schema(request=None, responses={201: serializers.Run})
    @action(["post"], detail=True)
    def repeat(self, request: Any, pk: str) -> Response:
        """Start a new run with the same options."""
        return Response(serializers.Run(actions.repeat(self.get_object(), request.user)).data, 201)

    @extend_schema(responses=serializers.SeriesName(many=True))
    @action(detail=True, url_path="series-names", pagination_class=None, filterset_class=None)
    def series_names(self, request: Request, pk: str) -> Response:
        """The services and policies that have a time series."""
        return Response(list(self.get_object().chunks.values("service", "policy").distinct()))

    @extend_schema(parameters=[serializers.SeriesQuery], responses=OpenApiTypes.OBJECT)
    @action(detail=True, filterset_class=None)
    def series(self, request: Request, pk: str) -> HttpResponse:
        """One list for each column, with Unix times under `at`. A gap is null."""
        query = checked(serializers.SeriesQuery, request.query_params)
        since = query["since"].timestamp() if "since" in query else -inf
        until = query["until"].timestamp() if "until" in query else inf
        columns = read_series(self.get_object(), query["policy"], query["service"], since, until)
        # One column at a time, because a list of floats takes four times the memory of its array.
        encoded = {
            name: msgspec.Raw(msgspec.json.encode(columns.pop(name).tolist())) for name in list(columns)
        }
        return HttpResponse(msgspec.json.encode(encoded), content_type="application/json")


class Traces(viewsets.ViewSet):
    parser_classes = [MultiPartParser]

    @extend_schema(request=serializers.TraceUpload, responses={201: serializers.Artifact})
    def create(self, request: Request) -> Response:
        """Store a trace. Give its id as a replay's `trace`. `provenance.notes` says what was understood."""
        hints = checked(serializers.TraceUpload, request.data)
        stored = save_trace(actions.read_upload(hints.pop("file"), hints))
        return Response(serializers.Artifact(stored).data, 201)


def _asked_for(request: Request) -> list[Run]:
    ids = checked(serializers.RunIds, request.query_params)["run"]
    found = queries.runs_in_order(ids)
    if len(found) < len(set(ids)):
        raise NotFound("There is no such run.")
    return found


class Snapshots(viewsets.ViewSet):
    parser_classes = [MultiPartParser]

    @extend_schema(
        parameters=[serializers.RunIds], responses={(200, "application/gzip"): OpenApiTypes.BINARY}
    )
    @action(detail=False)
    def export(self, request: Request) -> HttpResponseBase:
        """Runs with all their records, as one file."""
        return downloads.snapshot(_asked_for(request))

    @extend_schema(request=serializers.Upload, responses={201: serializers.RunSummary(many=True)})
    def create(self, request: Request) -> Response:
        """Import a snapshot as new runs."""
        imported = import_snapshot(checked(serializers.Upload, request.data)["file"])
        return Response(serializers.RunSummary(imported, many=True).data, 201)


class Comparisons(viewsets.ViewSet):
    @extend_schema(parameters=[serializers.RunIds], responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(detail=False)
    def csv(self, request: Request) -> HttpResponse:
        """One row for each policy of each run."""
        return downloads.table(_asked_for(request))

    @extend_schema(parameters=[serializers.RunIds], responses={(200, "text/html"): OpenApiTypes.STR})
    @action(detail=False)
    def report(self, request: Request) -> HttpResponse:
        """One self-contained HTML file."""
        return downloads.report(_asked_for(request))
