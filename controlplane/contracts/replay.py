"""The settings of a replay, wherever its traffic comes from."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from controlplane.contracts.durations import HOUR, parse_duration
from controlplane.contracts.entities import MOST_REPLICAS
from controlplane.contracts.errors import InputError, insist
from controlplane.contracts.options import RunOptions

RIVALS = ("hpa", "hpa-tuned", "fixed")
POLICIES = ("coordinated", *RIVALS)
ACTUAL = "actual"  # what really ran, where a trace knows it


class ReplaySettings(RunOptions, frozen=True, kw_only=True):
    pod_rps: Annotated[
        float | None,
        Meta(
            description="Requests a second that a pod serves within its latency objective. Default: assumed."
        ),
    ] = None
    startup: Annotated[str, Meta(description="From ordering a pod until it serves.")] = "60s"
    warmup: Annotated[
        str | None,
        Meta(description="History to learn from before scoring. Default: half the trace, up to 7d."),
    ] = None
    slo: Annotated[float, Meta(description="The percentage of requests to serve.")] = 99.9
    min_replicas: Annotated[int, Meta(description="The fewest pods.")] = 1
    max_replicas: Annotated[
        int | None,
        Meta(description="The most pods. Default: 400, or twice the history's peak if that is more."),
    ] = None
    pod_hour_price: Annotated[
        float, Meta(description="The price of one pod for one hour, in any currency.")
    ] = 0.04
    policy: Annotated[
        tuple[str, ...],
        Meta(
            description="coordinated, hpa, hpa-tuned, fixed, or a stored policy's name. Default: those four."
        ),
    ] = ()
    hpa_target: Annotated[int, Meta(description="The CPU target of the policy 'hpa', in percent.")] = 70
    signal: Annotated[
        Literal["requests", "cpu"], Meta(description="What policies see. CPU hides load above capacity.")
    ] = "requests"
    metric_lag: Annotated[str, Meta(description="How late measurements are, beyond one 15 s tick.")] = "0s"

    def __post_init__(self) -> None:
        most = MOST_REPLICAS if self.max_replicas is None else self.max_replicas
        insist(
            (self.pod_rps is None or 1e-9 <= self.pod_rps < math.inf, "pod-rps must be a number above 0"),
            (
                50 <= self.slo < 100,
                f"slo is a percentage from 50 to below 100, such as 99.9, not {self.slo:g}",
            ),
            (self.min_replicas >= 1, "min-replicas must be at least 1"),
            (most <= MOST_REPLICAS, f"max-replicas must be at most {MOST_REPLICAS:,}"),
            (self.min_replicas <= most, f"min-replicas ({self.min_replicas}) is above max-replicas ({most})"),
            (0 <= self.pod_hour_price < 1e12, "pod-hour-price must be a number, 0 or more"),
            (1 <= self.hpa_target <= 100, "hpa-target is a percentage from 1 to 100"),
            (len(self.policy) <= 20, "a replay compares 20 policies at most"),
            (parse_duration(self.startup, "startup") <= HOUR, "startup must be 1h at most"),
            (parse_duration(self.metric_lag, "metric-lag") <= 150, "metric-lag must be 150s at most"),
        )
        if self.warmup is not None:
            parse_duration(self.warmup, "warmup")

    @property
    def policies(self) -> tuple[str, ...]:
        spelled = (name.lower() if name.lower() in POLICIES else name for name in self.policy)
        return tuple(dict.fromkeys(spelled)) or POLICIES

    @property
    def source(self) -> str:
        return "replay"


def check_not_built_in(name: str) -> None:
    if name.lower() in (*POLICIES, ACTUAL):
        raise InputError(f"save-as cannot be {name!r}, which is a built-in policy's name")
