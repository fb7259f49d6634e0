"""A service over time, policies beside each other, and the reward."""

import zlib
from collections.abc import Iterator, Sequence
from textwrap import shorten
from typing import Any

import numpy as np

from controlplane.contracts.comparison import Comparison
from controlplane.contracts.reward import Breakdown
from controlplane.contracts.trace import Series
from controlplane.models import Run, ServiceStatus
from controlplane.records.series import read_series
from dashboard import queries
from dashboard.charts.figure import text
from dashboard.charts.panels import Panels, Period
from dashboard.charts.thinning import GAP_STEPS, LEAST, thin
from dashboard.results import policy_name, read
from dashboard.wording import label

MOST_MARKERS, MOST_LINES = 150, 8
_COLOURS = {
    "coordinated": "--series-1",
    "hpa": "--series-2",
    "hpa-tuned": "--series-3",
    "fixed": "--series-4",
    "actual": "--series-5",
}


def policy_colour(policy: str) -> str:
    return _COLOURS.get(policy) or f"--series-{6 + zlib.crc32(policy.encode()) % 3}"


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
    panels.line(load, series, "capacity", "Capacity", "--series-3", steps=True)
    panels.line("Pods", series, "replicas", "Wanted pods", "--series-4", steps=True, dash="dot")
    panels.ranged("Pods", series, "ready", "Ready pods", "--series-1", steps=True)
    if "advised" in whole and not np.array_equal(whole["advised"], whole.get("replicas", ())):
        panels.line("Pods", series, "advised", "Our advice", "--series-5", steps=True)
    marked = _mark_decisions(panels, run, status.service, whole, period)
    panels.line("Latency, s", series, "latency", "Latency", "--series-8")
    drawn = panels.chart("service", f"Load, forecast, capacity and decisions of {status.service}", period)
    return drawn and drawn | {"marked": marked}


def _mark_decisions(
    panels: Panels, run: Run, service: str, series: dict[str, Series], period: Period
) -> bool:
    """Returns False if there are too many to tell apart."""
    decisions = run.decisions.filter(queries.seq_range(run, *period), service=service).order_by("-seq")
    rows = list(decisions.values_list("seq", "at", "action")[: MOST_MARKERS + 1])
    if not rows or len(rows) > MOST_MARKERS or "replicas" not in series:
        return not rows
    seqs, moments, actions = zip(*rows, strict=True)
    times = [at.timestamp() for at in moments]
    places = np.searchsorted(series["at"], times).clip(max=len(series["at"]) - 1)
    panels.add(
        "Pods",
        "Decisions",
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
    return True


def reward_chart(run: Run, service: str, period: Period) -> dict[str, Any] | None:
    whole = _series(run, next(iter(_policies(run, service)), ""), service, period)
    if not whole.keys() >= set(Breakdown._fields):
        return None
    parts = {part: whole[part] for part in Breakdown._fields}
    series, panels = (
        thin(parts | {"at": whole["at"], "total": np.sum(list(parts.values()), axis=0)}),
        Panels(),
    )
    panels.ranged("Reward, points", series, "total", "Reward", "--series-1")
    for place, part in enumerate(parts, 2):
        # Most parts are penalties, so a bucket is best told by its lowest value.
        column = LEAST + part if LEAST + part in series else part
        panels.line("Its seven parts, points", series, column, label(part), f"--series-{place}", width=1.25)
    return panels.chart("reward", f"The reward of {service} and its seven parts", period, 140)


def _lines(runs: Sequence[Run], service: str) -> Iterator[tuple[Run, str, str, str]]:
    """One run shows all its policies. Several show their first one each."""
    for place, run in enumerate(runs[:MOST_LINES]):
        policies = _policies(run, service)
        for policy in policies[: 1 if len(runs) > 1 else MOST_LINES]:
            # On a cluster, the pods may be another scaler's doing.
            shown = "actual" if run.source == Run.Source.LIVE else policy
            if len(runs) > 1:
                yield run, policy, f"Run {run.pk}: {policy_name(shown)}", f"--series-{place + 1}"
            else:
                yield run, policy, policy_name(shown), policy_colour(shown)


def trends_chart(runs: Sequence[Run], service: str, period: Period) -> dict[str, Any] | None:
    unit = runs[0].services.filter(service=service).values_list("unit", flat=True).first() or "requests/s"
    replays = {run.pk: read(run.result, Comparison) for run in runs}
    priced = all(replays.values())
    drawn = []
    for run, policy, name, colour in _lines(runs, service):
        if whole := _series(run, policy, service, period):
            replay, nothing = replays[run.pk], whole["at"] * np.nan
            price = replay.setup.pod_hour_price if replay and priced else 1
            whole["failed"] = (whole.get("demand", nothing) - whole.pop("served", nothing)).clip(min=0)
            drawn.append((thin(whole | {"cost": price * _pod_hours(whole, replay)}), name, colour))
    panels, cost = Panels(), "Cost so far, in your currency" if priced else "Pod-hours so far"
    if drawn:
        panels.load(f"Load, {unit}", drawn[0][0])
    for place, (series, name, colour) in reversed(list(enumerate(drawn))):  # so that the first lies on top
        style = {"legendrank": 2000 + place, "width": 1.25}
        panels.line(f"Capacity, {unit}", series, "capacity", name, colour, steps=True, **style)
        panels.line(f"Failed, {unit}", series, "failed", name, colour, **style)
        panels.line(cost, series, "cost", name, colour, **style | {"width": 2})
    return panels.chart("trends", f"Load, capacity, failures and cost of {service} over time", period, 150)


def _pod_hours(series: dict[str, Series], replay: Comparison | None) -> Series:
    """Since the start of the range. Time that was not recorded, or that a replay did not score, adds none."""
    times = series["at"]
    waits = np.diff(times)
    step = np.median(waits) if len(waits) else 0.0
    held = np.r_[np.where(waits > GAP_STEPS * step, step, waits), step]
    if replay:
        held = held * ((times >= replay.setup.start) & ~np.isnan(series.get("demand", times)))
    nothing = times * np.nan
    pods = np.fmax(series.get("replicas", nothing), series.get("ready", nothing))  # an HPA may pass our floor
    return np.nancumsum(pods * held / 3600)
