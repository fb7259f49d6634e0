"""Cost against failures: where each policy lands beside the best that any HPA setting reaches."""

from typing import Any

from controlplane.contracts.comparison import Comparison
from dashboard import wording
from dashboard.charts.figure import Trace, axis, chart, text
from dashboard.charts.timelines import policy_colour
from dashboard.results import policy_name


def frontier_chart(replay: Comparison) -> dict[str, Any] | None:
    if not replay.outcomes:
        return None
    allowed = 100 * (1 - replay.setup.slo)
    failed = {one.policy: 100 * (1 - one.served_share) for one in replay.outcomes}
    # A logarithmic axis has no zero, so everything below the floor is drawn on it, and the tick says so.
    floor = max(allowed, 1e-6) / 100
    ticks = [tick for power in range(9) for step in (1, 3) if (tick := floor * step * 10**power) < 101]
    points = sorted(replay.frontier, key=lambda point: point.cost)
    # Settings that fail vastly more than any policy shown would only squeeze the part that matters.
    points = [point for point in points if 100 * point.failed_share <= 4 * max(2 * allowed, *failed.values())]
    far = 1.5 * max([point.cost for point in points], default=float("inf"))
    frontier: Trace = {
        "name": "Best HPA settings",
        "x": [point.cost for point in points],
        "y": [max(floor, 100 * point.failed_share) for point in points],
        "mode": "lines+markers",
        "line": {"color": "--series-3", "width": 1.5},
        "marker": {"size": 4},
        "opacity": 0.7,
        "text": [
            f"{point.metric} target {point.target}%, window {wording.duration(point.down_window)}, "
            f"at least {wording.number(point.min_replicas, 'pods')}<br>"
            + _landing(point.cost, point.failed_share)
            for point in points
        ],
    }
    policies: list[Trace] = [
        {
            "name": text(policy_name(one.policy)),
            "x": [one.cost],
            "y": [max(floor, failed[one.policy])],
            "mode": "markers",
            "marker": {
                "size": 17 if one.policy == "coordinated" else 12,
                "symbol": ("diamond", "square", "circle", "triangle-up")[place % 4],
                "color": policy_colour(one.policy),
                "line": {"color": "--surface", "width": 2},
            },
            "cliponaxis": False,
            "visible": "legendonly" if one.policy == "fixed" and one.cost > far else True,
            "text": [_landing(one.cost, 1 - one.served_share)],
        }
        for place, one in enumerate(replay.outcomes)
    ]
    objective = {
        "type": "line",
        **{"xref": "paper", "x0": 0, "x1": 1, "y0": allowed, "y1": allowed},
        "line": {"color": "--muted", "width": 1, "dash": "dash"},
        "label": {
            "text": f"Objective: serve {wording.objective(replay.setup.slo)}",
            "textposition": "end",
            "font": {"size": 11},
        },
    }
    labels = [f"{'≤ ' if tick == floor else ''}{wording.number(tick)}%" for tick in ticks]
    return chart(
        "frontier",
        "Cost against failed requests for each policy, with the frontier of HPA settings",
        [trace | {"hovertemplate": "%{text}"} for trace in ([frontier] if points else []) + policies],
        360,
        xaxis=axis(f"Cost, at {replay.setup.pod_hour_price:g} a pod-hour"),
        yaxis=axis("Failed requests", type="log", tickvals=ticks, ticktext=labels),
        shapes=[objective],
        showlegend=True,
    )


def _landing(cost: float, failed_share: float) -> str:
    return f"Costs {wording.money(cost)} and serves {wording.share(1 - failed_share)}"
