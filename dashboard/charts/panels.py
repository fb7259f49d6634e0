"""Panels that share one time axis and one crosshair."""

from datetime import datetime
from typing import Any

import numpy as np

from controlplane.contracts.trace import Series
from dashboard.charts.figure import Trace, axis, chart, text
from dashboard.charts.thinning import LEAST

Period = tuple[datetime | None, datetime | None]


def _rounded(values: Series) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]


class Panels:
    def __init__(self) -> None:
        self.traces: list[Trace] = []
        self._titles: list[str] = []
        self._named: set[str] = set()
        self._interval = 0.0  # that one point stands for, where the data was thinned

    def add(self, panel: str, name: str, **trace: Any) -> None:
        """Traces of one name share their entry in the legend."""
        if panel not in self._titles:
            self._titles.append(panel)
        place = self._titles.index(panel)
        shared = {"name": text(name), "legendgroup": name, "showlegend": name not in self._named}
        self._named.add(name)
        self.traces.append(shared | {"yaxis": f"y{place + 1}" if place else "y"} | trace)

    def line(
        self, panel: str, series: dict[str, Series], column: str, name: str, colour: str, **style: Any
    ) -> None:
        """Nothing is drawn for a column that holds no value."""
        if column not in series or np.isnan(series[column]).all():
            return
        thinned = LEAST + column in series
        if thinned:
            self._interval = float(np.median(np.diff(series["at"])))
        line = {"color": colour, "width": style.pop("width", 1.5), "dash": style.pop("dash", "solid")}
        line["shape"] = "hv" if style.pop("steps", False) and not thinned else "linear"
        x = series["at"].astype(np.int64).tolist()
        self.add(
            panel,
            name,
            x=x,
            y=_rounded(series[column]),
            mode="lines",
            line=line,
            yhoverformat=",.4~r",
            **style,
        )

    def band(self, panel: str, times: Series, low: Series, high: Series, name: str, colour: str) -> None:
        """One closed shape for each unbroken stretch: a fill between two lines would bridge their gaps."""
        known = np.flatnonzero(~np.isnan(low + high))
        x: list[int | None] = []
        y: list[float | None] = []
        for rows in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else ():
            x += [*times[np.r_[rows, rows[::-1]]].astype(np.int64).tolist(), None]
            y += [*_rounded(np.r_[high[rows], low[rows[::-1]]]), None]
        if x:
            self.add(panel, name, x=x, y=y, mode="none", fill="toself", fillcolor=colour, hoverinfo="skip")

    def ranged(
        self, panel: str, series: dict[str, Series], column: str, name: str, colour: str, **style: Any
    ) -> None:
        """A line of the highest values, shaded down to the lowest."""
        self.line(panel, series, column, name, colour, **style)
        if LEAST + column in series:
            self.band(panel, series["at"], series[LEAST + column], series[column], name, f"{colour}-fill")

    def load(self, panel: str, series: dict[str, Series]) -> None:
        self.ranged(panel, series, "demand", "Load", "--load", width=1.25)
        if "forecast_low" in series and "forecast_high" in series:
            # When thinned, both ends are of the bucket's peak, which is what the line shows.
            ends = series["forecast_low"], series["forecast_high"]
            self.band(panel, series["at"], *ends, "Forecast range", "--forecast-fill")
        self.line(panel, series, "forecast_median", "Forecast", "--forecast", width=1, visible="legendonly")

    def chart(
        self, name: str, description: str, period: Period, panel_height: int = 180
    ) -> dict[str, Any] | None:
        if not (count := len(self._titles)):
            return None
        layout: dict[str, Any] = {"annotations": [], "hovermode": "x unified", "hoversubplots": "axis"}
        for place, title in enumerate(self._titles):
            domain = [1 - (place + 1) / count, 1 - (place + 0.22) / count]
            layout[f"yaxis{place + 1 if place else ''}"] = axis(
                domain=domain, rangemode="tozero", fixedrange=True, nticks=5
            )
            layout["annotations"].append(
                {"text": f"<b>{text(title)}</b>", "showarrow": False, "font": {"color": "--text"}}
                | {
                    "xref": "paper",
                    "yref": "paper",
                    "x": 0,
                    "y": domain[1],
                    "xanchor": "left",
                    "yanchor": "bottom",
                }
            )
        crosshair: dict[str, Any] = {
            "spikemode": "across",
            "spikethickness": 1,
            "spikedash": "solid",
            "spikecolor": "--muted",
        }
        layout["xaxis"] = axis(
            type="date", anchor="free", position=0, hoverformat="%d %b %Y, %H:%M:%S UTC", **crosshair
        )
        if all(period):
            layout["xaxis"]["range"] = [at.strftime("%Y-%m-%d %H:%M:%S") for at in period if at]
        drawn = chart(name, description, self.traces, 70 + panel_height * count, **layout)
        return drawn | {"interval": self._interval}
