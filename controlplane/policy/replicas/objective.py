"""The default rule: the fewest pods that meet the service's objective."""

import math

from controlplane.contracts.entities import Service
from controlplane.contracts.forecast import Forecast
from controlplane.policy.replicas.rule import Plan
from controlplane.policy.replicas.settings import SizingSettings

DEFAULTS = SizingSettings()


class ObjectiveRule:
    def __init__(self, settings: SizingSettings = DEFAULTS) -> None:
        self.settings = settings
        self._wanted_at: dict[str, float] = {}

    def plan(self, service: Service, forecast: Forecast | None, now: float) -> Plan:
        usage = service.measured(now)
        if usage is None or usage.demand is None:
            return Plan(service.replicas, "There is no fresh measurement, so the count stays.")
        peak = max(usage.demand * (2 if usage.saturated else 1), forecast.high if forecast else 0.0)
        wanted = max(1, math.ceil(peak / service.pod_capacity))
        if wanted >= service.replicas:
            self._wanted_at[service.name] = now
        elif now - self._wanted_at.setdefault(service.name, now) < self.settings.hold:
            return Plan(service.replicas, "The spare pods were wanted a moment ago.")
        return Plan(wanted, f"Demand may reach {peak:.3g} {service.unit} before a new pod could serve.")
