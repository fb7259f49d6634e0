"""One service's error budget, and the price of failure that spends it.

A budget buys most when every minute has the same price. So the price starts from the one that would have
kept the budget over the last days, with a reserve for luck, and then leans on what has really been spent.
"""

import math

from controlplane.contracts.durations import DAY, WEEK
from controlplane.contracts.entities import Service, Usage
from controlplane.contracts.forecast import TrackRecord
from controlplane.policy.replicas.prices import at_price, price_for
from controlplane.policy.replicas.settings import SizingSettings

LEAST_PRICE = 3.0  # below this, even a pod that is sure to be needed is not ordered in time
# These are times the error budget. Below the first, more failures would save next to nothing.
THRIFTY_PRICE, USUAL_PRICE = 0.015, 0.1
CAUTION = 1.2  # standard errors that are added to the record's shortfalls
BANKED = 0.6  # days of budget that are saved up before the price eases
EVENNESS = 0.5
FAIR_PRICE = 50.0  # a pod with this good a chance of use is not too dear for a reserve
NEAR_ENOUGH = 1.4  # times the least shortfall within reach, where the objective is not
LIFT = 0.7  # of the logarithm of the ceiling, for each day's budget that is overspent
MOST_LIFT = 4.5  # times the ceiling
MOST_THRIFT, MOST_EASE = 2.0, 1.0  # how far the balance can move the logarithm of the price
MOST_DEBT = 14.0  # days of budget
LONGEST_INTERVAL = 120.0  # that one measurement speaks for
UNSEEN_SHARE = 0.1  # is taken to have failed while the signal is saturated
LEAST_BUDGET = 1e-6  # an objective of 100% would have no price


class ErrorBudget:
    def __init__(self, settings: SizingSettings) -> None:
        self._settings = settings
        self._balance = 0.0  # demand times seconds that could have failed and did not
        self._offered = self._watched = 0.0
        self._measured_at: float | None = None
        self._plan: tuple[TrackRecord, float, tuple[float, float, float]] | None = None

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

    def price(self, service: Service, record: TrackRecord | None) -> float:
        """How many pods it is worth paying for, to serve one more pod's worth of demand."""
        settings, allowed = self._settings, _allowed(service)
        price = usual = USUAL_PRICE / allowed
        typical, ceiling = self._offered / (self._watched or 1), settings.ceiling / allowed
        highest = MOST_LIFT * ceiling
        if record:
            if self._plan is None or self._plan[:2] != (record, allowed):  # a record lasts for a lesson
                self._plan = record, allowed, _planned(record, settings, allowed)
            typical, (price, ceiling, highest) = record.typical, self._plan[2]
        if a_day := allowed * typical * DAY:
            # Where the price is low, failures come evenly and a correction is cheap, so it is made sooner.
            feedback = settings.feedback * (usual / price) ** EVENNESS
            # One outage must not be paid off for weeks, nor a quiet month be spent in an afternoon.
            deepest = min(MOST_DEBT, MOST_THRIFT / feedback)
            days = min(max(self._balance / a_day, -deepest), BANKED + MOST_EASE / feedback)
            self._balance = days * a_day
            price *= math.exp(feedback * (BANKED - days))
            ceiling *= math.exp(LIFT * max(0.0, -days))
        return max(LEAST_PRICE, THRIFTY_PRICE / allowed, min(price, ceiling, highest))


def highest_forecast_price(service: Service, settings: SizingSettings) -> float:
    """Beyond this, a forecast's far tail asks for many pods and saves little. Only the floor rises on."""
    return MOST_LIFT * max(FAIR_PRICE, settings.ceiling / _allowed(service))


def _planned(record: TrackRecord, settings: SizingSettings, allowed: float) -> tuple[float, float, float]:
    """The price that keeps the budget with a reserve, its ceiling, and how far a debt can lift that.

    One rare spike would send the price far up, and buy little. So a reserve is bought only below the
    ceiling, and it takes the objective itself, or a debt, to go higher.
    """
    feared = [share + CAUTION * doubt for share, doubt in zip(record.shortfalls, record.doubts, strict=True)]
    price, ceiling = price_for(feared, settings.plan * allowed), settings.ceiling / allowed
    # The ceiling goes by the bill, which for sparse load is many times the mean demand.
    ceiling *= max(1.0, at_price(record.capacities, min(price, ceiling)) / record.typical)
    highest = MOST_LIFT * ceiling
    needed = price_for(record.shortfalls, max(allowed, NEAR_ENOUGH * at_price(record.shortfalls, highest)))
    return max(LEAST_PRICE, min(price, highest)), max(ceiling, needed, FAIR_PRICE), highest


def _allowed(service: Service) -> float:
    return max(LEAST_BUDGET, 1 - service.slo)
