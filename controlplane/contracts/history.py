"""The settings of a replay whose traffic may come from Prometheus."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta

from controlplane.contracts.addresses import check_prometheus
from controlplane.contracts.durations import DAY, HOUR, MINUTE, parse_duration
from controlplane.contracts.errors import InputError, insist
from controlplane.contracts.replay import ReplaySettings

MEASURED = "auto"
USUAL_STARTUP = "60s"
MAX_POINTS = 600_000


class HistorySettings(ReplaySettings, frozen=True, kw_only=True):
    startup: Annotated[
        str, Meta(description="From ordering a pod until it serves. auto: measured for a workload, else 60s.")
    ] = MEASURED
    prometheus: Annotated[
        str | None, Meta(description="The address of a Prometheus server to take the traffic from.")
    ] = None
    query: Annotated[
        str | None,
        Meta(
            description="PromQL for requests a second, such as sum(rate(http_requests_total[2m])). "
            "$namespace, $workload and $pods are filled in."
        ),
    ] = None
    since: Annotated[str, Meta(description="How much history to take from Prometheus.")] = "14d"
    until: Annotated[
        str | None, Meta(description="When that history ends, such as 2024-03-31T00:00Z. Default: now.")
    ] = None
    step: Annotated[str, Meta(description="The time between the points taken from Prometheus.")] = "60s"

    def __post_init__(self) -> None:
        self.resolved()
        since, step = parse_duration(self.since, "since"), parse_duration(self.step, "step")
        insist(
            (10 * MINUTE <= since <= 400 * DAY, "since must be from 10m to 400d"),
            (1 <= step <= min(HOUR, since / 10), "step must be from 1s to 1h, and a tenth of since at most"),
            (step % 1 == 0, "step must be a whole number of seconds"),
            (since <= MAX_POINTS * step, f"since may be {MAX_POINTS:,} steps at most; give a longer step"),
            (len(self.query or "") <= 20_000, "query may have 20,000 characters at most"),
            (self.prometheus or not (self.query or self.until), "query and until need prometheus"),
        )
        if self.prometheus:
            check_prometheus(self.prometheus)
        self.end(now=0)

    @property
    def needs_administrator(self) -> bool:
        return self.prometheus is not None

    def end(self, now: float) -> float:
        try:
            until = datetime.fromisoformat(self.until.strip().upper()) if self.until else None
        except ValueError:
            raise InputError(f"until must be a time such as 2024-03-31T00:00Z, not {self.until!r}") from None
        if until and not 2000 <= until.year <= 2200:
            raise InputError("until must be between the years 2000 and 2200")
        return until.replace(tzinfo=until.tzinfo or UTC).timestamp() if until else now

    def resolved(self, pod_rps: float | None = None, startup: float | None = None) -> ReplaySettings:
        """The plain settings, with measurements in place of what the user left open."""
        values = {name: getattr(self, name) for name in ReplaySettings.__struct_fields__}
        if self.startup == MEASURED:
            values["startup"] = USUAL_STARTUP if startup is None else f"{startup:.0f}s"
        if self.pod_rps is None:
            values["pod_rps"] = pod_rps
        return ReplaySettings(**values)
