"""Several runs side by side. The first is the baseline."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from controlplane.models import Run
from dashboard import wording
from dashboard.results import Measure, Summary, summarise


class Cell(NamedTuple):
    value: str
    change: str = ""
    tone: str = ""  # good or bad, only where the workloads are the same


def side_by_side(runs: Sequence[Run]) -> dict[str, Any]:
    summaries = [summarise(run) for run in runs]
    baseline = summaries[0]
    groups: dict[str, dict[Measure, list[Cell]]] = {}
    for summary in summaries:
        for policy, figures in summary.figures.items():
            for measure in figures:
                groups.setdefault(policy, {})[measure] = []
    for policy, rows in groups.items():
        for measure, cells in rows.items():
            cells.extend(_cell(one, baseline, policy, measure) for one in summaries)

    names = dict.fromkeys(name for summary in summaries for name in summary.settings)
    settings = {name: [setting(summary.settings.get(name)) for summary in summaries] for name in names}
    differing = {name: values for name, values in settings.items() if len(set(values)) > 1}
    ids = [run.pk for run in runs]
    return {
        "columns": [(run, [run.pk, *(pk for pk in ids if pk != run.pk)]) for run in runs],
        "groups": groups,
        "bases": sorted({one.basis for one in summaries if one.basis}),
        "differing": differing,
        "same": {name: values[0] for name, values in settings.items() if name not in differing},
        "other_workloads": [one.run for one in summaries[1:] if one.figures and not _alike(one, baseline)],
        "sentence": _sentence(summaries, groups, list(differing)),
    }


def setting(value: Any) -> str:
    if value in (None, "", []):
        return "not set"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _alike(one: Summary, baseline: Summary) -> bool:
    return one.workload is not None and bool(one.workload == baseline.workload)


def _cell(one: Summary, baseline: Summary, policy: str, measure: Measure) -> Cell:
    value, base = (summary.figures.get(policy, {}).get(measure) for summary in (one, baseline))
    if one is baseline or value is None or base is None:
        return Cell(measure.show(value))
    if value == base:
        return Cell(measure.show(value), "same")
    sign, gap = "+" if value > base else "\N{MINUS SIGN}", abs(value - base)
    if measure.unit == "share":
        change = wording.number(100 * gap, "points")
    else:
        change = f"{wording.number(100 * gap / abs(base))}%" if base else measure.show(gap)
    tone = "good" if (value > base) == measure.higher_is_better else "bad"
    return Cell(measure.show(value), sign + change, tone if _alike(one, baseline) else "")


def _sentence(
    summaries: list[Summary], groups: dict[str, dict[Measure, list[Cell]]], differing: list[str]
) -> str:
    if not all(one.figures for one in summaries):
        return "Not all of these runs have figures to compare."
    if not all(_alike(one, summaries[0]) for one in summaries):
        return "These runs had different workloads, so their figures do not show which settings are better."
    names = ", ".join(wording.label(name).lower() for name in differing)
    start = f"These runs had the same workload, and differ in {names or 'no setting'}."
    policy, rows = next(iter(groups.items()))
    moved = [f"{measure.title.lower()} {cells[1].change}" for measure, cells in rows.items() if cells[1].tone]
    if len(summaries) > 2 or not moved:
        return start
    return f"{start} Against the baseline, run {summaries[1].run.pk} has {', '.join(moved)} ({policy})."
