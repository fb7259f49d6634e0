"""/metrics, read from the records, so that it is right on any replica and when a controller is dead."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.db.models import Count, Min
from django.http import HttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from rest_framework.decorators import api_view
from rest_framework.request import Request

from controlplane.contracts.journal import UNRESOLVED
from controlplane.models import Run, ServiceStatus
from controlplane.records.journal import unresolved_entries
from controlplane.records.pauses import open_pauses

PREFIX = "cloud_orchestrator_"


def _gauge(name: str, meaning: str, labels: list[str], samples: dict[Any, float]) -> Metric:
    family = GaugeMetricFamily(PREFIX + name, meaning, labels=labels)
    for values, value in samples.items():
        family.add_metric([str(one) for one in values], value)
    return family


def _age(moment: datetime | None) -> float:
    return max(0.0, (timezone.now() - moment).total_seconds()) if moment else 0.0


class Records:
    def collect(self) -> Iterator[Metric]:
        states = dict(Run.objects.order_by().values_list("state").annotate(Count("pk")))
        yield _gauge("runs", "Runs by state.", ["state"], {(one,): states.get(one, 0) for one in Run.State})
        yield _gauge("writes_paused", "1 while all writes are paused.", [], {(): open_pauses().exists()})
        yield from self._writes()
        loops = Run.objects.filter(source=Run.Source.LIVE, state__in=Run.ACTIVE).defer("result", "prediction")
        yield from self._loops(list(loops))

    def _writes(self) -> Iterator[Metric]:
        rows = unresolved_entries().order_by().values_list("state").annotate(Count("pk"), Min("created_at"))
        found = {state: (count, _age(oldest)) for state, count, oldest in rows}
        every = {(state,): found.get(state, (0, 0.0)) for state in UNRESOLVED}
        for position, (name, meaning) in enumerate(
            [
                ("unresolved_writes", "Writes that block a real resource."),
                ("unresolved_write_age_seconds", "Age of the oldest write that blocks a real resource."),
            ]
        ):
            yield _gauge(name, meaning, ["state"], {state: pair[position] for state, pair in every.items()})

    def _loops(self, loops: list[Run]) -> Iterator[Metric]:
        ages = {(run.pk,): _age(run.data_at or run.created_at) for run in loops}
        yield _gauge("observation_age_seconds", "Time since a live loop last observed.", ["run"], ages)
        newest = {
            run.pk: run.decisions.order_by("-seq").values_list("code", flat=True).first() for run in loops
        }
        blind = {(pk,): float(code == "blind") for pk, code in newest.items()}
        yield _gauge("blind", "1 while a live loop cannot trust what it sees.", ["run"], blind)

        rows = (
            ServiceStatus.objects.filter(run__in=loops).values_list("run", "attention").annotate(Count("pk"))
        )
        found = Counter({(run, attention): count for run, attention, count in rows})
        services: dict[Any, float] = {
            (run.pk, one.name.lower()): found[run.pk, one] for run in loops for one in ServiceStatus.Attention
        }
        yield _gauge("services", "Services by their worst problem.", ["run", "attention"], services)

        proposals = CounterMetricFamily(
            f"{PREFIX}proposals", "Proposals by what became of them.", labels=["run", "role", "outcome"]
        )
        for run in loops:
            for role, counts in run.counts.items():
                for outcome in sorted(counts.keys() - {"proposed"}):
                    proposals.add_metric([str(run.pk), role, outcome], counts[outcome])
        yield proposals


@extend_schema(exclude=True)
@api_view(["GET"])
def metrics(request: Request) -> HttpResponse:
    registry = CollectorRegistry()
    registry.register(Records())
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)
