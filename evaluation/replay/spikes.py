"""The sharpest rises in a trace, found from the load alone, and what each policy did about them."""

from collections.abc import Mapping

import numpy as np

from controlplane.contracts.comparison import Response, Spike
from controlplane.simulation.replay import TICK, Stage
from evaluation.replay.outcomes import Timeline, totals

MOST_SPIKES = 12
BEFORE, AFTER = 600 // TICK, 900 // TICK
LEAST_RISE = 1.25  # times the highest load of the ten minutes before


def find_spikes(stage: Stage, timelines: Mapping[str, Timeline]) -> tuple[Spike, ...]:
    if len(stage.rates) <= BEFORE:
        return ()
    earlier = np.lib.stride_tricks.sliding_window_view(stage.rates[:-1], BEFORE).max(axis=1)
    later = stage.rates[BEFORE:]
    rises = np.where(later >= LEAST_RISE * earlier, later - earlier, 0.0)  # a gap compares as false
    spikes: list[Spike] = []
    while len(spikes) < MOST_SPIKES and rises[sharpest := int(rises.argmax())] >= stage.pod_rps:
        rises[max(0, sharpest - 2 * AFTER) : sharpest + 2 * AFTER] = 0
        span = slice(BEFORE + sharpest, BEFORE + sharpest + AFTER)
        spikes.append(
            Spike(
                start=float(stage.times[span][0]),
                end=float(stage.times[span][-1] + TICK),
                rate_before=float(stage.rates[span.start - 1]),
                peak_rate=float(np.nanmax(stage.rates[span])),
                responses={
                    policy: _response(stage, timeline, span) for policy, timeline in timelines.items()
                },
            )
        )
    return tuple(sorted(spikes, key=lambda spike: spike.start))


def _response(stage: Stage, timeline: Timeline, span: slice) -> Response:
    need, desired, ready = stage.need[span], timeline.desired[span], timeline.ready[span]
    total = totals(need, desired, ready)
    return Response(
        pods_before=int(timeline.ready[span.start - 1]),
        peak_pods=int(desired.max()),
        failed_requests=total.failed_share * float(np.nansum(stage.rates[span])) * TICK,
        seconds_short=float(np.count_nonzero(need > ready) * TICK),
        idle_pod_hours=total.idle_pod_hours,
    )
