"""Past demand from our own records, so that a restart or an upgrade does not forget a service's pattern."""

from collections.abc import Iterator, Mapping

import numpy as np

from controlplane.contracts.durations import MINUTE, WEEK
from controlplane.contracts.entities import Service
from controlplane.contracts.trace import Trace
from controlplane.models import Run, SeriesChunk
from controlplane.records.series import unpacked
from controlplane.records.times import moment

REMEMBERED = 2 * WEEK


class RecordedDemand:
    """For a run without Prometheus. It reads only others of its kind, whose demand is always in cores."""

    def __init__(self, scope: str, now: float) -> None:
        since = now - REMEMBERED
        cluster = scope.rpartition("/")[0]
        runs = Run.objects.filter(scope__startswith=f"{cluster}/", data_at__gt=moment(since))
        self._runs = [pk for pk, options in runs.values_list("pk", "options") if not options["prometheus"]]
        self._chunks = SeriesChunk.objects.filter(run__in=self._runs, end__gt=since, start__lt=now)
        self._taken: set[str] = set()

    def take(self, services: Mapping[str, Service]) -> Iterator[tuple[Service, Trace]]:
        """Each service's history once, when it first appears."""
        self._taken &= services.keys()
        for name in services.keys() - self._taken if self._runs else ():
            trace = self._trace(name)
            self._taken.add(name)
            if trace:
                yield services[name], trace

    def _trace(self, service: str) -> Trace | None:
        """The peak of each minute, whichever run saw it. A minute that none saw is a gap."""
        parts = [(part["at"], part["demand"]) for part in unpacked(self._chunks.filter(service=service))]
        if not parts:
            return None
        times, demand = np.concatenate(parts, axis=1)
        minutes = (times // MINUTE).astype(np.int64)
        first = int(minutes.min())
        peaks = np.full(minutes.max() - first + 1, np.nan)
        np.fmax.at(peaks, minutes - first, demand)
        return Trace(service, first * MINUTE, MINUTE, peaks)
