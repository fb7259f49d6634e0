"""The most CPU that a service should use today, judged by the same weekday of the last two weeks.

A quantile of the past forgets a peak slowly, because it cannot tell a quiet weekend from a lasting fall.
Comparing each day with the same one a week before tells them apart.
"""

import math
from dataclasses import dataclass, field
from heapq import heappush, heappushpop

from controlplane.contracts.durations import DAY, HOUR

WEEKS_AGO = (7, 14)  # in days. One quiet day may be a holiday or an outage; two make a habit.
DAYS_OF_A_FALL = 2
LEAD = HOUR  # by which a size is ready for the next day
COVERED = 0.9  # the share of a day that must have been measured
PEAK_SAMPLES = 3  # a day's peak is what this many reach, so that one stray sample does not set it
SURPRISE = 1.05


@dataclass(slots=True)
class Day:
    highest: list[float] = field(default_factory=list)  # a heap
    core_seconds: float = 0.0
    seconds: float = 0.0

    @property
    def peak(self) -> float:
        return self.highest[0] if self.highest else 0.0


class Outlook:
    def __init__(self) -> None:
        self._days: dict[int, Day] = {}

    def add(self, at: float, seconds: float, cores: float) -> None:
        number = int(at // DAY)
        if number not in self._days:
            oldest = number - WEEKS_AGO[-1] - DAYS_OF_A_FALL
            self._days = {old: day for old, day in self._days.items() if old >= oldest} | {number: Day()}
        day = self._days[number]
        (heappush if len(day.highest) < PEAK_SAMPLES else heappushpop)(day.highest, cores)
        day.core_seconds += cores * seconds
        day.seconds += seconds

    def ceiling(self, now: float) -> float:
        """Infinite where too little is known, and from the moment that today proves it wrong."""
        today = int(now // DAY)
        if not self._is_known(today, WEEKS_AGO[0]):
            return math.inf
        peak = max(self._expected(today, day) for day in {today, int((now + LEAD) // DAY)})
        return peak if self._days.get(today, Day()).peak <= peak * SURPRISE else math.inf

    def _expected(self, today: int, day: int) -> float:
        days, recent = self._days, range(today - DAYS_OF_A_FALL, today)
        peaks = []
        for ago in WEEKS_AGO:
            if self._is_known(today, ago):
                trend = max(_ratio(days[number], days[number - ago]) for number in recent)
                peaks.append(days[day - ago].peak * trend)
            else:
                peaks += [days[number].peak for number in recent]
        return max(peaks)

    def _is_known(self, today: int, ago: int) -> bool:
        first = today - DAYS_OF_A_FALL
        numbers = (*range(first, today), *range(first - ago, today - ago + 2))
        return all(number in self._days and self._days[number].seconds >= COVERED * DAY for number in numbers)


def _ratio(day: Day, earlier: Day) -> float:
    """Load has fallen only as far as both its peak and its mean have."""
    means = day.core_seconds / day.seconds, earlier.core_seconds / earlier.seconds
    return max(day.peak / earlier.peak, means[0] / means[1])
