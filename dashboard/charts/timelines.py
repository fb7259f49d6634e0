"""Panels that share one time axis and one crosshair."""

import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from textwrap import shorten
from typing import Any

import numpy as np

from controlplane.contracts.comparison import Comparison
from controlplane.contracts.trace import Series
from controlplane.models import Run, ServiceStatus
from controlplane.records.series import read_series
from dashboard import queries
from dashboard.charts.figure import Trace, axis, chart, text
from dashboard.charts.thinning import GAP_STEPS, thin
from dashboard.results import policy_name, read

Period = tuple[datetime | None, datetime | None]
MOST_MARKERS, MOST_LINES = 200, 8
_COLOURS = {
    "coordinated": "--series-1",
    "hpa": "--series-2",
    "hpa-tuned": "--series-3",
    "fixed": "--series-4",
}


def policy_colour(policy: str) -> str:
    return _COLOURS.get(policy) or f"--series-{5 + zlib.crc32(policy.encode()) % 4}"


class Panels:
    def __init__(self) -> None:
        self.traces: list[Trace] = []
        self._titles: list[str] = []
        self._named: set[str] = set()

    def line(
        self, panel: str, series: dict[str, Series], column: str, name: str, colour: str, **style: Any
    ) -> None:
        """Nothing is drawn for a column that holds no value."""
        if column not in series or np.isnan(series[column]).all():
            return
        line = {"color": colour, "width": style.pop("width", 1.5), "shape": style.pop("shape", "linear")}
        self.add(
            panel,
            name,
            x=series["at"].astype(np.int64).tolist(),
            y=[float(f"{value:.5g}") for value in series[column].tolist()],
            mode="lines",
            line=line | {"dash": style.pop("dash", "solid")},
            hovertemplate="%{y:,.4~r}",
            **style,
        )

    def add(self, panel: str, name: str, **trace: Any) -> None:
        if panel not in self._titles:
            self._titles.append(panel)
        first = name not in self._named
        self._named.add(name)
        shared = {"name": text(name), "legendgroup": name, "showlegend": first, "uid": f"t{len(self.traces)}"}
        self.traces.append(shared | {"yaxis": f"y{self._titles.index(panel) + 1}".replace("y1", "y")} | trace)

    def load(self, panel: str, series: dict[str, Series]) -> None:
        self.line(panel, series, "demand", "Load", "--load", fill="tozeroy", fillcolor="--load-fill", width=1)
        if "forecast_low" in series and "forecast_high" in series:
            self._band(panel, series)
        self.line(panel, series, "forecast_median", "Forecast", "--forecast", width=1, visible="legendonly")

    def _band(self, panel: str, series: dict[str, Series]) -> None:
        """One closed shape for each unbroken stretch: a fill between two lines would bridge their gaps."""
        known = np.flatnonzero(~np.isnan(series["forecast_low"] + series["forecast_high"]))
        x: list[Any] = []
        y: list[Any] = []
        for rows in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else ():
            x += [*series["at"][np.r_[rows, rows[::-1]]].astype(np.int64).tolist(), None]
            y += [
                *np.r_[series["forecast_high"][rows], series["forecast_low"][rows[::-1]]].round(4).tolist(),
                None,
            ]
        if x:
            style = {"mode": "none", "fill": "toself", "fillcolor": "--forecast-fill", "hoverinfo": "skip"}
            self.add(panel, "Forecast range", x=x, y=y, **style)

    def chart(
        self, name: str, description: str, period: Period, panel_height: int = 170
    ) -> dict[str, Any] | None:
        if not (count := len(self._titles)):
            return None
        layout: dict[str, Any] = {"annotations": []}
        for index, title in enumerate(self._titles):
            top = 1 - (index + 0.17) / count
            key = f"yaxis{index + 1}".replace("yaxis1", "yaxis")
            layout[key] = axis(
                domain=[1 - (index + 1) / count, top], rangemode="tozero", fixedrange=True, nticks=5
            )
            layout["annotations"].append(
                {"text": f"<b>{text(title)}</b>", "showarrow": False, "font": {"color": "--text"}}
                | {"xref": "paper", "yref": "paper", "x": 0, "y": top, "xanchor": "left", "yanchor": "bottom"}
            )
        crosshair = {
            "spikemode": "across",
            "spikethickness": 1,
            "spikedash": "solid",
            "spikecolor": "--muted",
        }
        times = axis(
            type="date", anchor="free", position=0, hoverformat="%d %b %Y, %H:%M:%S UTC", **crosshair
        )
        if all(period):
            times["range"] = [at.strftime("%Y-%m-%d %H:%M:%S") for at in period if at]
        layout |= {"xaxis": times, "hovermode": "x unified", "hoversubplots": "axis"}
        return chart(name, description, self.traces, 70 + panel_height * count, **layout)


def _series(run: Run, policy: str, service: str, period: Period) -> dict[str, Series]:
    since, until = period
    found = read_series(
        run, policy, service, since.timestamp() if since else -np.inf, until.timestamp() if until else np.inf
    )
    return found if len(found.get("at", ())) else {}


def _policies(run: Run, service: str) -> list[str]:
    names = run.chunks.filter(service=service).values_list("policy", flat=True).distinct()
    order = {name: place for place, name in enumerate(_COLOURS)}
    return sorted(names, key=lambda name: (order.get(name, 0.5), name))


def service_chart(run: Run, status: ServiceStatus, period: Period) -> dict[str, Any] | None:
    policy = next(iter(_policies(run, status.service)), "")
    if not (whole := _series(run, policy, status.service, period)):
        return None
    series, panels, load = thin(whole), Panels(), f"Load and capacity, {status.unit}"
    panels.load(load, series)
    panels.line(load, series, "capacity", "Capacity", "--series-1", shape="hv")
    panels.line("Pods", series, "replicas", "Wanted pods", "--series-4", shape="hv", dash="dot")
    panels.line("Pods", series, "ready", "Ready pods", "--series-1", shape="hv")
    if "advised" in whole and not np.array_equal(whole["advised"], whole.get("replicas", ())):
        panels.line("Pods", series, "advised", "Our advice", "--series-3", shape="hv")
    _mark_decisions(panels, run, status.service, whole, period)
    panels.line("Latency, s", series, "latency", "Latency", "--series-5")
    return panels.chart("service", f"Load, forecast, capacity and decisions of {status.service}", period)


def _mark_decisions(
    panels: Panels, run: Run, service: str, series: dict[str, Series], period: Period
) -> None:
    decisions = run.decisions.filter(queries.seq_range(run, *period), service=service).order_by("-seq")
    rows = list(decisions.values_list("seq", "at", "action")[: MOST_MARKERS + 1])
    if not rows or "replicas" not in series:
        return
    name = f"Decisions (newest {MOST_MARKERS})" if len(rows) > MOST_MARKERS else "Decisions"
    seqs, moments, actions = zip(*rows[:MOST_MARKERS], strict=True)
    times = [at.timestamp() for at in moments]
    places = np.searchsorted(series["at"], times).clip(max=len(series["at"]) - 1)
    panels.add(
        "Pods",
        name,
        x=times,
        y=series["replicas"][places].tolist(),
        mode="markers",
        marker={
            "size": 7,
            "symbol": "diamond",
            "color": "--series-2",
            "line": {"color": "--surface", "width": 1},
        },
        text=[text(shorten(action, 70)) for action in actions],
        hovertemplate="%{text}<extra></extra>",
        customdata=[f"/decisions/?run={run.pk}&before={seq + 1}&open={seq}" for seq in seqs],
    )


def _lines(runs: Sequence[Run], service: str) -> Iterator[tuple[Run, str, str, str]]:
    """One run shows all its policies. Several show their first one each."""
    for place, run in enumerate(runs[:MOST_LINES]):
        policies = _policies(run, service)
        for policy in policies[: 1 if len(runs) > 1 else MOST_LINES]:
            if len(runs) > 1:
                yield run, policy, f"Run {run.pk}: {policy_name(policy)}", f"--series-{place + 1}"
            else:
                yield run, policy, policy_name(policy), policy_colour(policy)


def trends_chart(runs: Sequence[Run], service: str, period: Period) -> dict[str, Any] | None:
    unit = runs[0].services.filter(service=service).values_list("unit", flat=True).first() or "requests/s"
    replays = {run.pk: read(run.result, Comparison) for run in runs}
    priced = all(replays.values())
    panels = Panels()
    for run, policy, name, colour in _lines(runs, service):
        if not (whole := _series(run, policy, service, period)):
            continue
        replay, nothing = replays[run.pk], whole["at"] * np.nan
        whole["failed"] = (whole.get("demand", nothing) - whole.pop("served", nothing)).clip(min=0)
        whole["cost"] = _pod_hours(whole, replay) * (replay.setup.pod_hour_price if replay and priced else 1)
        series = thin(whole)
        if not panels.traces:
            panels.load(f"Load, {unit}", series)
        style = {"zorder": int(policy == "coordinated")}
        panels.line(f"Capacity, {unit}", series, "capacity", name, colour, shape="hv", width=1.25, **style)
        panels.line(f"Failed, {unit}", series, "failed", name, colour, width=1.25, **style)
        panels.line("Cost so far" if priced else "Pod-hours so far", series, "cost", name, colour, width=2)
    return panels.chart("trends", f"Load, capacity, failures and cost of {service} over time", period, 150)


def _pod_hours(series: dict[str, Series], replay: Comparison | None) -> Series:
    """Since the start of the range. Time that was not recorded, or that a replay did not score, adds none."""
    times = series["at"]
    waits = np.diff(times)
    step = np.median(waits) if len(waits) else 0.0
    held = np.r_[np.where(waits > GAP_STEPS * step, step, waits), step]
    if replay:
        held = held * ((times >= replay.setup.start) & ~np.isnan(series.get("demand", times)))
    return np.nancumsum(series.get("replicas", times * np.nan) * held) / 3600
