"""The default rule: keep a pod while the failures that it should prevent are worth more than it costs."""

import math
from dataclasses import dataclass

from controlplane.contracts.capacity import SLACK
from controlplane.contracts.durations import DAY, HOUR, MINUTE
from controlplane.contracts.entities import Service, Usage
from controlplane.contracts.forecast import Forecast
from controlplane.policy.replicas.budget import ErrorBudget, highest_forecast_price
from controlplane.policy.replicas.costs import cheapest
from controlplane.policy.replicas.prices import at_price
from controlplane.policy.replicas.rule import Plan
from controlplane.policy.replicas.settings import SizingSettings
from controlplane.prediction.demand import REACTIVE

DEFAULTS = SizingSettings()
SATURATED_GROWTH = 1.5  # an HPA at its default target grows by 1.43
REACTIVE_MARGIN, REACTIVE_HOLD = 1.25, 300.0
LOOK_AHEAD = 3.0  # minutes for which a present saving is expected to last
USUAL_PODS = 20
CHANGES_A_DAY = 290  # each change beyond this pace makes the next dearer


@dataclass(slots=True)
class Account:
    """What the rule remembers of one service."""

    unit: str
    budget: ErrorBudget
    replicas: int
    seen_at: float
    wanted_at: float  # when the present count was last needed
    regret: float = 0.0  # pod-minutes lost by not changing the count
    changes: float = 0.0  # ahead of the daily pace
    price: float = 0.0
    floor: float = 0.0  # the capacity that is kept for unannounced bursts
    priced_at: float = -math.inf


class ObjectiveRule:
    def __init__(self, settings: SizingSettings = DEFAULTS) -> None:
        self.settings = settings
        self._accounts: dict[str, Account] = {}
        self._swept_at = 0.0

    def plan(self, service: Service, forecast: Forecast | None, now: float) -> Plan:
        usage = service.measured(now)
        if usage is None or usage.demand is None or not math.isfinite(usage.demand):
            return Plan(service.replicas, "There is no fresh measurement, so the count stays.")
        account, minutes = self._account(service, usage, now)
        present = usage.demand * (SATURATED_GROWTH if usage.saturated else 1)
        least = max(1, math.ceil(present / service.pod_capacity - SLACK))
        if forecast is None or not forecast.quantiles:
            peak = max(usage.demand * REACTIVE_MARGIN, forecast.high if forecast else 0.0)
            wanted = max(least, math.ceil(peak / service.pod_capacity - SLACK))
        else:
            wanted = self._worthwhile(service, forecast, account, least, minutes, now)
        if wanted >= service.replicas:
            account.wanted_at = now
        elif forecast is None or forecast.record is None:  # no track record yet, so shrink warily
            if now - account.wanted_at < REACTIVE_HOLD:
                return Plan(
                    service.replicas, "Spare pods stay for five minutes while little is known of the load."
                )
            wanted = max(wanted, service.replicas // 2)
        return Plan(wanted, _reason(service, usage, forecast, wanted, least, account.floor))

    def _worthwhile(
        self, service: Service, forecast: Forecast, account: Account, least: int, minutes: float, now: float
    ) -> int:
        """The cheapest count, once moving to it has come to be worth a change."""
        settings, replicas, pod = self.settings, service.replicas, service.pod_capacity
        record = forecast.record
        if now - account.priced_at >= MINUTE:
            price, account.priced_at = account.budget.price(service, record), now
            account.price = min(price, highest_forecast_price(service, settings))
            account.floor = at_price(record.floors, price) if record else 0.0
        # Role D applies the maximum and says when it binds, so the search may go a little past it.
        most = max(least, 2 * service.max_replicas)
        # A pod that the load will probably call for within a start-up time is never spared.
        least = min(most, max(least, math.ceil(forecast.median / pod - SLACK), round(account.floor / pod)))
        best, saving = cheapest(
            forecast.quantiles,
            forecast.later,
            float(pod),
            account.price,
            settings.foresight,
            replicas,
            least,
            most,
        )
        if replicas < least or replicas > service.max_replicas:
            return int(best)
        if saving <= 0 or max(best, service.min_replicas) == replicas:
            return replicas
        account.regret += saving * minutes
        size = math.sqrt(max(1.0, record.typical / pod / USUAL_PODS)) if record else 1.0
        hurdle = settings.change_cost * size * math.exp(1.5 * account.changes / CHANGES_A_DAY)
        return best if account.regret + LOOK_AHEAD * saving > hurdle else replicas

    def _account(self, service: Service, usage: Usage, now: float) -> tuple[Account, float]:
        """The service's account, brought up to date, and the minutes since it last was."""
        account = self._accounts.get(service.name)
        if account is None or account.unit != service.unit:
            self._sweep(now)
            account = Account(service.unit, ErrorBudget(self.settings), service.replicas, now, now)
            self._accounts[service.name] = account
        seconds, account.seen_at = min(max(0.0, now - account.seen_at), MINUTE), now
        account.changes -= (account.changes + CHANGES_A_DAY) * seconds / DAY
        if service.replicas != account.replicas:
            account.replicas, account.regret = service.replicas, 0.0
            account.changes = min(account.changes + 1, 10 * CHANGES_A_DAY)
        account.budget.record(service, usage, usage.demand or 0.0)
        return account, seconds / MINUTE

    def _sweep(self, now: float) -> None:
        """Nobody tells a rule that a service is gone."""
        if now - self._swept_at > HOUR:
            self._accounts = {name: one for name, one in self._accounts.items() if now - one.seen_at < DAY}
            self._swept_at = now


def _reason(
    service: Service, usage: Usage, forecast: Forecast | None, wanted: int, least: int, floor: float
) -> str:
    if usage.saturated:
        return "Every pod is full, so demand is at least what they serve, and may be much more."
    if forecast is None:
        return f"With no forecast, it keeps a margin over the present {usage.demand:,.4g} {service.unit}."
    if wanted == least > service.replicas:
        return f"The present load of {usage.demand:,.4g} {service.unit} needs {least} pods."
    if forecast.model == REACTIVE:
        return f"It keeps a margin over the recent peak of {forecast.median:,.4g} {service.unit}."
    if wanted == round(floor / service.pod_capacity) > least:
        return (
            f"Bursts have come without warning, so {wanted} pods stay ready to serve {100 * service.slo:g}%."
        )
    pods = "1 pod is" if wanted == 1 else f"{wanted} pods are"
    return (
        f"Demand should be near {forecast.median:,.4g} {service.unit} and may reach {forecast.high:,.4g} "
        f"before a new pod could serve; {pods} the cheapest way to serve {100 * service.slo:g}%."
    )
