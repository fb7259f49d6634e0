"""The outcomes that an experiment can be about. `None` is an outcome that the evidence does not give."""

from typing import Literal, NamedTuple

from controlplane.contracts.experiments import OutcomeName

Basis = Literal["measured", "modelled"]


class Outcome(NamedTuple):
    title: str
    side: Literal["customer", "provider"]
    unit: str  # "share" is from 0 to 1
    higher_is_better: bool = False

    def show(self, value: float | None) -> str:
        if value is None:
            return "unavailable"
        return f"{value:.3%}" if self.unit == "share" else f"{_figure(value)} {self.unit}".strip()

    def show_gain(self, gain: float) -> str:
        unit, scale = ("points", 100) if self.unit == "share" else (self.unit, 1)
        return f"{'+' if gain > 0 else ''}{_figure(scale * gain, 3)} {unit}".strip()

    def show_range(self, low: float, high: float) -> str:
        return f"{self.show_gain(low).split()[0]} to {self.show_gain(high).split()[0]}"


def _figure(value: float, digits: int = 4) -> str:
    return f"{value:,.0f}" if abs(value) >= 10**digits - 1 else f"{value + 0.0:.{digits}g}"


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
