"""An episode's score, from its history alone."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from evaluation.environments.vitascale.tracks import FEWEST, MOST

SCALING = ("scale_up", "scale_down")


class Row(Struct, gc=False):
    """One step as it was played."""

    step: int
    action: str
    num_instances: int
    instances: int
    load: float
    cost: float
    sla_violated: bool
    failure: str | None
    reward: float
    curriculum: bool


def clamp_score(score: float) -> float:
    return round(max(0.001, min(0.999, score)), 4)


def grade(level: int, rows: Sequence[Row], cost: float) -> float:
    violations = sum(row.sla_violated for row in rows)
    return clamp_score((_easy, _medium, _hard)[level - 1](rows, violations, cost))


def _easy(rows: Sequence[Row], violations: int, cost: float) -> float:
    scaling = _share(row.action in SCALING for row in rows)
    return 0.40 * _ramp(violations, 0, 40) + 0.35 * _ramp(cost, 400, 700) + 0.25 * _ramp(scaling, 0.2, 0.8)


def _medium(rows: Sequence[Row], violations: int, cost: float) -> float:
    burst = _share(
        any(later.action == "scale_up" for later in rows[row.step + 1 : row.step + 4])
        for row in rows
        if row.load > 2000
    )
    recovery = _share(
        row.step + 5 < len(rows) and rows[row.step + 5].instances >= 6 for row in rows if row.failure
    )
    return 0.35 * _ramp(violations, 0, 60) + 0.30 * _ramp(cost, 500, 900) + 0.20 * burst + 0.15 * recovery


def _hard(rows: Sequence[Row], violations: int, cost: float) -> float:
    survival = _share(
        sum(later.sla_violated for later in rows[row.step : row.step + 5]) <= 1 for row in rows if row.failure
    )
    adaptive = _share(abs(row.instances - max(FEWEST, min(MOST, int(row.load / 160)))) <= 3 for row in rows)
    curriculum = _share(row.instances <= 10 for row in rows if row.curriculum)
    return (
        0.25 * _ramp(violations, 0, 90)
        + 0.25 * _ramp(cost, 550, 1000)
        + 0.20 * survival
        + 0.15 * adaptive
        + 0.15 * curriculum
    )


def _ramp(value: float, best: float, worst: float) -> float:
    return 1.0 if value <= best else max(0.0, 1 - (value - best) / (worst - best))


def _share(outcomes: Iterable[bool]) -> float:
    listed = list(outcomes)
    return sum(listed) / len(listed) if listed else 1.0
