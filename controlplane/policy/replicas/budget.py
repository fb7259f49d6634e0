"""One service's error budget, and the price of failure that spends it.

A budget buys most when every minute has the same price. So the price starts from the one that would have
spent the budget over the last days, and leans only gently on what has really been spent.
"""

import math

from controlplane.contracts.durations import DAY, WEEK
from controlplane.contracts.entities import Service, Usage
from controlplane.contracts.forecast import Forecast
from controlplane.policy.replicas.costs import price_for
from controlplane.policy.replicas.settings import SizingSettings

LEAST_PRICE = 3.0  # below this, even a pod that is sure to be needed is not ordered in time
USUAL_PRICE = 0.1  # times the error budget; it is used until there is a track record
EVENNESS = 0.6
LIFT, MOST_LIFT = 0.6, 1.5  # of the logarithm of the ceiling, for each day's budget that is overspent
MOST_THRIFT, MOST_EASE = 2.0, 1.0  # how far the balance can move the logarithm of the price
LONGEST_INTERVAL = 120.0  # that one measurement speaks for
UNSEEN_SHARE = 0.1  # is taken to have failed while the signal is saturated
LEAST_BUDGET = 1e-6  # an objective of 100% would have no price


class ErrorBudget:
    def __init__(self, settings: SizingSettings) -> None:
        self._settings = settings
        self._balance = 0.0  # demand times seconds that could have failed and did not
        self._offered = self._watched = 0.0
        self._measured_at: float | None = None

    def record(self, service: Service, usage: Usage, demand: float) -> None:
        before, self._measured_at = self._measured_at, usage.at
        if before is None or usage.at <= before:
            return
        seconds = min(usage.at - before, LONGEST_INTERVAL)
        if usage.served_share is not None:
            failed = demand * (1 - usage.served_share)
        elif usage.saturated:
            failed = demand * UNSEEN_SHARE
        else:
            failed = demand - service.ready * service.pod_capacity
        # What no allowed count could have served is no reason to keep more pods at other times.
        failed = max(0.0, failed - max(0.0, demand - service.max_replicas * service.pod_capacity))
        fade = 1 - seconds / (4 * WEEK)
        self._balance = fade * self._balance + seconds * (
            self._settings.aim * _allowed(service) * demand - failed
        )
        self._offered = fade * self._offered + seconds * demand
        self._watched = fade * self._watched + seconds

    def price(self, service: Service, forecast: Forecast | None) -> float:
        """How many pods it is worth paying for, to serve one more pod's worth of demand."""
        settings, allowed = self._settings, _allowed(service)
        price = usual = USUAL_PRICE / allowed
        typical = self._offered / (self._watched or 1)
        if forecast and forecast.shortfalls:
            price, typical = price_for(forecast.shortfalls, settings.plan * allowed), forecast.typical
        # One rare spike would send the price far up, and buy little. Only overspending lifts the ceiling.
        ceiling = settings.ceiling / allowed
        if a_day := allowed * typical * DAY:
            # Where the price is low, failures come evenly and a correction is cheap, so it is made sooner.
            feedback = settings.feedback * (usual / price) ** EVENNESS
            # One outage must not be paid off for weeks, nor a quiet month be spent in an afternoon.
            most = a_day / feedback
            self._balance = min(max(self._balance, -MOST_THRIFT * most), MOST_EASE * most)
            price *= math.exp(-self._balance / most)
            ceiling *= math.exp(min(MOST_LIFT, LIFT * max(0.0, -self._balance / a_day)))
        return max(LEAST_PRICE, min(price, ceiling))


def _allowed(service: Service) -> float:
    return max(LEAST_BUDGET, 1 - service.slo)
