"""One stretch of a server's history, in which every query gives values on the same steps."""

import re
from dataclasses import dataclass, field

import numpy as np

from controlplane.adapters.prometheus.answers import Answer
from controlplane.adapters.prometheus.client import Prometheus
from controlplane.contracts.trace import Series


@dataclass(frozen=True)
class Window:
    server: Prometheus
    start: float
    steps: int
    step: float
    warnings: dict[str, None] = field(default_factory=dict)  # of every answer so far

    @property
    def end(self) -> float:
        return self.start + self.steps * self.step

    @property
    def whole(self) -> str:
        """The window's length, for use in square brackets."""
        return f"{self.steps * self.step:.0f}s"

    def instant(self, expression: str) -> Answer:
        return self._heard(self.server.query(expression, self.end))

    def by_label(self, expression: str, label: str) -> dict[str, float]:
        series = self.instant(expression).series
        return {
            one.labels[label]: one.last for one in series if label in one.labels and np.isfinite(one.last)
        }

    def ranged(self, expression: str) -> Answer:
        """A range function looks back, so what it says at the end of a step describes that step."""
        lead = self.step if "[" in without_strings(expression) else 0
        first = self.start + lead
        answer = self.server.query_range(expression, first, first + (self.steps - 1) * self.step, self.step)
        for series in answer.series:
            series.times[:] -= lead
        return self._heard(answer)

    def on_steps(self, answer: Answer) -> Series:
        """The first series, with NaN where it has no value."""
        values = np.full(self.steps, np.nan)
        for series in answer.series[:1]:
            slots = np.rint((series.times - self.start) / self.step).astype(np.int64)
            inside = (slots >= 0) & (slots < self.steps)
            values[slots[inside]] = series.values[inside]
        return values

    def scrape_interval(self, selector: str) -> float | None:
        """None if there is no such series."""
        stride = max(self.steps * self.step / 200, 60)
        busiest = f"max_over_time(max(count_over_time({selector}[30m]))[{self.whole}:{stride:.0f}s])"
        counts = [one.last for one in self.instant(busiest).series]
        return max(1.0, 5.0 * round(1800 / counts[0] / 5)) if counts else None

    def rate(self, selector: str, interval: float, scrapes: int) -> str:
        """The shortest rate that always sees so many scrapes, since a longer one hides spikes."""
        # Prometheus 2 includes a range's left edge and 3 does not; a millisecond less makes them agree.
        milliseconds = max(self.step * 1000, scrapes * interval * 1000 - 1)
        return f"rate({selector}[{milliseconds:.0f}ms])"

    def _heard(self, answer: Answer) -> Answer:
        self.warnings.update(dict.fromkeys(answer.warnings))
        return answer


def without_strings(expression: str) -> str:
    return re.sub(r'"(\\.|[^"\\])*"|\'(\\.|[^\'\\])*\'|`[^`]*`', '""', expression)
