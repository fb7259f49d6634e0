"""Calibration of risks, the progress of a search, and learning curves."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from controlplane.contracts.forecast import RiskCalibration
from controlplane.contracts.reward import Breakdown
from controlplane.contracts.search import Study
from controlplane.contracts.training import TrainingResult
from dashboard.charts.figure import Trace, axis, chart, text
from dashboard.wording import label


def calibration_chart(risks: Sequence[RiskCalibration]) -> dict[str, Any] | None:
    traces: list[Trace] = [
        {
            "name": text(label(risk.risk)),
            "x": [one.predicted for one in risk.bins],
            "y": [one.observed for one in risk.bins],
            "text": [f"{one.samples:,} windows" for one in risk.bins],
            "mode": "lines+markers",
            "line": {"color": f"--series-{place % 8 + 1}", "width": 1.5},
        }
        for place, risk in enumerate(risks)
        if risk.bins
    ]
    if not traces:
        return None
    perfect = {"name": "Perfect", "x": [0, 1], "y": [0, 1], "mode": "lines", "hoverinfo": "skip"}
    return chart(
        "calibration",
        "Predicted chances against how often each risk came true",
        [*traces, perfect | {"line": {"color": "--muted", "width": 1, "dash": "dash"}}],
        280,
        xaxis=axis("Predicted chance", tickformat=".0%"),
        yaxis=axis("Came true", tickformat=".0%"),
    )


def search_chart(study: Study) -> dict[str, Any] | None:
    if not study.trials:
        return None
    numbers, values = zip(*sorted((trial.number, trial.score.value) for trial in study.trials), strict=True)
    best = {"name": "Best so far", "x": numbers, "y": list(accumulate(values, min)), "mode": "lines"}
    trials = {"name": "Trial", "x": numbers, "y": values, "mode": "markers"}
    return chart(
        "search",
        "Each trial's objective on the validation period, and the best so far",
        [
            best | {"line": {"color": "--series-1", "shape": "hv"}},
            trials | {"marker": {"color": "--series-4", "size": 7}},
        ],
        240,
        xaxis=axis("Trial (0 has the default settings)", dtick=max(1, len(numbers) // 10), zeroline=False),
        yaxis=axis("Objective", hoverformat=".3f"),
    )


def training_chart(training: TrainingResult) -> dict[str, Any] | None:
    if not training.curve:
        return None
    lines = {"Reward": [point.reward for point in training.curve]}
    lines |= {label(part): [point.parts.get(part) for point in training.curve] for part in Breakdown._fields}  # type: ignore[misc]
    traces: list[Trace] = [
        {
            "name": name,
            "x": [point.step for point in training.curve],
            "y": values,
            "mode": "lines",
            "line": {"color": f"--series-{place + 1}", "width": 1.25 if place else 2.5},
        }
        for place, (name, values) in enumerate(lines.items())
    ]
    axes = {"xaxis": axis("Steps"), "yaxis": axis("Mean reward a step, points", hoverformat=".2f")}
    return chart(
        "training", "The reward and its parts during training", traces, 320, hovermode="x unified", **axes
    )
