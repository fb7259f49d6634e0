"""Replays each trace with the default settings, and prints a Markdown table of the results, losses included.

python -m benchmarks.suite TRACE... [--startup 180s] [--slo 99] [--pods 3] [--history 1] [--signal cpu]
"""

from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import click
import numpy as np

from controlplane.adapters.traces import read_trace
from controlplane.contracts.comparison import Comparison
from controlplane.contracts.durations import DAY
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.replay import ReplaySettings
from evaluation.replay.compare import Replay

COLUMNS = (
    "Trace",
    "Pods",
    "Failed %",
    "Changes a day",
    "Idle ratio",
    "Failed ratio",
    "HPA pods",
    "HPA failed %",
)


@click.command(help=__doc__)
@click.argument(
    "traces", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--pods", default=40, help="Needed at the history's 99th percentile.")
@click.option("--history", default=7, help="Days to learn from.")
@click.option("--days", default=14, help="Of each trace, the history included.")
@click.option("--skip", multiple=True, type=int, default=[0], help="Start so many days in. May be repeated.")
@click.option("--startup", default="60s")
@click.option("--slo", default=99.9)
@click.option("--signal", type=click.Choice(["requests", "cpu"]), default="requests")
@click.option("--metric-lag", default="0s")
def main(
    traces: tuple[Path, ...], pods: int, history: int, days: int, skip: list[int], **settings: Any
) -> None:
    click.echo(f"| {' | '.join(COLUMNS)} |\n|---{'|--:' * (len(COLUMNS) - 1)}|")
    results = []
    for path, first in product(traces, skip):
        try:
            results.append(result := _replay(path, pods, history, range(first, first + days), settings))
        except InputError as error:
            raise click.ClickException(f"{path.name}: {error}") from error
        ours, hpa, *_ = result.outcomes
        click.echo(
            f"| {path.stem}{f', from day {first}' if first else ''} "
            f"| {ours.mean_pods:.1f} | {100 * (1 - ours.served_share):.3f} "
            f"| {ours.changes_a_day:.0f} | {result.idle_ratio:.2f} | {result.failed_ratio:.1f} "
            f"| {hpa.mean_pods:.1f} | {100 * (1 - hpa.served_share):.3f} |"
        )
    idle_ratios = [result.idle_ratio or 0.0 for result in results]
    pairs = [result.outcomes[:2] for result in results]
    beaten = sum(hpa.cost < ours.cost and hpa.served_share > ours.served_share for ours, hpa in pairs)
    click.echo(
        f"\nIdle ratio {geometric_mean(idle_ratios):.2f} (geometric mean), worst {min(idle_ratios):.2f}. "
        f"Medians: failed ratio {median(result.failed_ratio or 0.0 for result in results):.1f}, "
        f"failed {100 * median(1 - ours.served_share for ours, _ in pairs):.3f}%, "
        f"changes a day {median(ours.changes_a_day for ours, _ in pairs):.0f}. "
        f"Mean pods {np.mean([ours.mean_pods for ours, _ in pairs]):.1f}. "
        f"Objective met on {sum(ours.slo_met for ours, _ in pairs)} of {len(pairs)}. "
        f"The default HPA is better on both cost and failures on {beaten}."
    )


def _replay(path: Path, pods: int, history: int, days: range, settings: dict[str, Any]) -> Comparison:
    trace = read_trace(path, TraceHints())
    first, end = (int(day * DAY / trace.step) for day in (days.start, days.stop))
    trace = replace(
        trace, start=trace.start + first * trace.step, rates=trace.rates[first:end], replicas=None
    )
    busy = float(np.nanquantile(trace.rates[: max(1, int(history * DAY / trace.step))], 0.99))
    options = ReplaySettings(
        pod_rps=busy / pods if busy > 0 else None,
        warmup=f"{history}d",
        max_replicas=10 * max(40, pods),
        policy=("coordinated", "hpa", "hpa-tuned"),
        **settings,
    )
    return Replay(trace, options).run()


if __name__ == "__main__":
    main()
