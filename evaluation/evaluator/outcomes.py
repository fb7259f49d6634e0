"""The outcomes that an experiment can be about. `None` is an outcome that the evidence does not give."""

from typing import Literal, NamedTuple

Basis = Literal["measured", "modelled"]
OutcomeName = Literal[
    "good_share",
    "on_time_share",
    "fairness",
    "latency_p50",
    "latency_p95",
    "latency_p99",
    "allocated_core_hours",
    "used_core_hours",
    "cost",
    "energy_kwh",
]


class Outcome(NamedTuple):
    title: str
    side: Literal["customer", "provider"]
    unit: str  # "share" is from 0 to 1
    higher_is_better: bool = False

    def show(self, value: float | None) -> str:
        if value is None:
            return "unavailable"
        return f"{value:.3%}" if self.unit == "share" else f"{value:,.4g} {self.unit}".strip()

    def show_gain(self, gain: float) -> str:
        return f"{100 * gain:+.3f} points" if self.unit == "share" else f"{gain:+,.3g} {self.unit}".strip()


OUTCOMES: dict[OutcomeName, Outcome] = {
    "good_share": Outcome("Good requests", "customer", "share", True),
    "on_time_share": Outcome("Deadlines met", "customer", "share", True),
    "fairness": Outcome("Fairness across tenants", "customer", "", True),
    "latency_p50": Outcome("Median latency", "customer", "s"),
    "latency_p95": Outcome("95th percentile of latency", "customer", "s"),
    "latency_p99": Outcome("99th percentile of latency", "customer", "s"),
    "allocated_core_hours": Outcome("Allocated CPU", "provider", "core-hours"),
    "used_core_hours": Outcome("Used CPU", "provider", "core-hours"),
    "cost": Outcome("Cost", "provider", ""),
    "energy_kwh": Outcome("Energy", "provider", "kWh"),
}


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def fairness(shares: list[float]) -> float | None:
    """Jain's index of the tenants' shares: 1 when they are equal, 1/n when one of n tenants gets all."""
    squares = sum(one * one for one in shares)
    return sum(shares) ** 2 / (len(shares) * squares) if len(shares) > 1 and squares else None
