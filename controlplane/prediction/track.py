"""What sizing at each price of failure would have cost and missed, on forecasts made before their outcomes.

A forecast cannot see an unannounced burst coming, but a plain floor serves it. So each price also tries
every floor in shadow, and takes up the one that has paid for itself best. A floor is credited to the
record only from then on, so the record never has the benefit of hindsight.
"""

import math

import numpy as np
from numba import njit

from controlplane.contracts.forecast import PRICES, TrackRecord
from controlplane.contracts.trace import Series
from controlplane.prediction.history import DAY, HOUR, WEEK, Floats
from controlplane.prediction.tails import worthwhile_pods

MEMORY = 2 * WEEK
LATE_SHARE = 0.25  # of a slot is served by pods that were ordered on the forecast before
FLOORS = np.unique(np.ceil(1.1 ** np.arange(97)))  # pods, up to about 10,000
PROBATION = 6 * HOUR  # a floor must also have saved its cost for this long, so an early blip sets none
RAREST = WEEK / 2  # slots; a floor is for bursts that recur, however dear a failure is
HEADROOM = 1.05  # the next burst may be taller than those that were seen
# Until there is a record: a miss is as frequent as its price says, and large, to be cautious.
ASSUMED_SHORTFALLS, ASSUMED_SLOTS = 0.4 / np.array(PRICES), 2 * HOUR


class Tracker:
    def __init__(self) -> None:
        self.record: TrackRecord | None = None
        self._slots = 0
        self._offered = self._weight = 0.0
        self._missed, self._squares, self._kept = np.zeros((3, len(PRICES)))  # in demand, by price
        self._savings = np.zeros((len(PRICES), len(FLOORS)), np.float32)  # in pod-slots
        self._floors = np.ones(len(PRICES))

    def add(self, outcomes: Floats, timely: Floats, late: Floats, pod: float) -> None:
        """`timely` has the quantiles from one horizon before each outcome, and `late` from a slot earlier."""
        count = len(outcomes)
        self._slots += count
        # The network's first days say little of how it does now, so a young record forgets sooner.
        fade = math.exp(-count / min(MEMORY, self._slots / 2 + HOUR))
        self._savings *= math.exp(-count / min(MEMORY, self._slots + HOUR))  # bursts are few, so later
        missed, kept = _shadow(outcomes, timely, late, pod, self._floors, self._savings)
        self._missed = fade * self._missed + missed
        self._squares = fade**2 * self._squares + missed**2  # by lesson, because misses come in runs
        self._kept = fade * self._kept + kept
        self._offered = fade * self._offered + float(outcomes.sum())
        self._weight = fade * self._weight + count
        usual = self._kept[:, None] / (pod * self._weight)
        worth = self._savings - PROBATION * np.maximum(0, FLOORS - usual)
        self._floors = FLOORS[worth.argmax(axis=1)]
        if self._offered:
            self.record = self._conclude(pod)

    def _conclude(self, pod: float) -> TrackRecord:
        weight, typical = self._weight, self._offered / self._weight
        assumed = ASSUMED_SLOTS * math.exp(-2 * self._slots / DAY)
        shortfalls = (self._missed / typical + assumed * ASSUMED_SHORTFALLS) / (weight + assumed)
        # The coming week is a sample, and so is the record. The squares fade twice as fast as the weight.
        doubts = np.sqrt(2 * self._squares / weight * (1 / WEEK + 1 / weight)) / typical
        return TrackRecord(
            typical=typical,
            shortfalls=tuple(shortfalls.tolist()),
            doubts=tuple(doubts.tolist()),
            capacities=tuple((self._kept / weight).tolist()),
            floors=tuple((HEADROOM * pod * self._floors).tolist()),
        )


@njit(cache=True)
def _shadow(
    outcomes: Floats, timely: Floats, late: Floats, pod: float, floors: Series, savings: Floats
) -> tuple[Series, Series]:
    """The demand missed and the capacity kept at each price. Adds what each floor would have saved."""
    missed, kept = np.zeros(len(PRICES)), np.zeros(len(PRICES))
    for slot in range(len(outcomes)):
        need = outcomes[slot] / pod
        for rung in range(len(PRICES)):
            price = PRICES[rung]
            pods, earlier = worthwhile_pods(timely[slot], pod, price), worthwhile_pods(late[slot], pod, price)
            miss = _miss(need, pods, earlier, 0.0)
            missed[rung] += pod * _miss(need, pods, earlier, floors[rung])
            kept[rung] += pod * max(pods, floors[rung])
            for step in range(len(FLOORS)):
                spared = miss - _miss(need, pods, earlier, FLOORS[step]) if miss else 0.0
                savings[rung, step] += min(price, RAREST) * spared - max(0.0, FLOORS[step] - pods)
    return missed, kept


@njit(cache=True)
def _miss(need: float, pods: float, earlier: float, floor: float) -> float:
    timely, late = max(0.0, need - max(pods, floor)), max(0.0, need - max(earlier, floor))
    return (1 - LATE_SHARE) * timely + LATE_SHARE * late
