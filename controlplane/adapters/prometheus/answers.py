"""What Prometheus answers, whether over HTTP or in a saved file."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from controlplane.contracts.trace import Series


@dataclass(frozen=True, eq=False)
class TimeSeries:
    labels: dict[str, str]
    times: Series  # evaluation times, not the age of the samples behind them
    values: Series  # NaN wherever the server said NaN or an infinity

    @property
    def last(self) -> float:
        return float(self.values[-1])

    @property
    def name(self) -> str:
        pairs = ",".join(f"{key}={value}" for key, value in sorted(self.labels.items()) if key != "__name__")
        return self.labels.get("__name__", "") + (f"{{{pairs}}}" if pairs else "") or "value"


@dataclass(frozen=True)
class Answer:
    series: tuple[TimeSeries, ...]
    warnings: tuple[str, ...] = ()

    @property
    def state(self) -> Literal["complete", "partial", "empty", "nan"]:
        """Only a complete answer may shrink anything. Single values can still be NaN."""
        if self.warnings:
            return "partial"
        if not self.series:
            return "empty"
        return "nan" if all(np.isnan(one.values).all() for one in self.series) else "complete"


class _Result(msgspec.Struct):
    metric: dict[str, str] = {}
    value: tuple[float, str | float] | None = None
    values: list[tuple[float, str | float]] = []


class _Data(msgspec.Struct, rename="camel"):
    result_type: Literal["matrix", "vector", "scalar"]
    result: list[msgspec.Raw]


class Envelope(msgspec.Struct):
    status: Literal["success", "error"]
    data: _Data | None = None
    error: str = ""
    warnings: list[str] = []

    def answer(self) -> Answer:
        """Raises ValueError. One series is decoded at a time, which keeps large answers small."""
        parts = self.data.result if self.data else []
        if self.data and self.data.result_type == "scalar":
            parts = [msgspec.Raw(b'{"value":[%b]}' % b",".join(parts))]
        series = []
        for part in parts:
            result = msgspec.json.decode(part, type=_Result)
            if pairs := [result.value] if result.value else result.values:
                times = np.fromiter((time for time, _ in pairs), np.float64)
                values = np.fromiter((float(value) for _, value in pairs), np.float64)
                series.append(TimeSeries(result.metric, times, np.where(np.isfinite(values), values, np.nan)))
        return Answer(tuple(series), tuple(self.warnings))
