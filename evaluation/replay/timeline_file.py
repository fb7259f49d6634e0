"""A replay's timeline as a file."""

from pathlib import Path

import numpy as np
import polars as pl

from controlplane.contracts.errors import writing
from controlplane.contracts.texts import as_cell
from controlplane.simulation.replay import TICK
from evaluation.replay.compare import Replay
from evaluation.replay.outcomes import served_rates


def write_timeline(path: Path, replay: Replay) -> None:
    """One row for each tick and policy, in time order. A gap has empty `offered` and `served`."""
    stamps = pl.from_epoch(pl.Series(np.rint(replay.stage.times * 1000).astype(np.int64)), "ms")
    frames = [
        pl.DataFrame(
            {
                "timestamp": stamps,
                "policy": as_cell(policy),
                "offered": replay.stage.rates * TICK,
                "served": served_rates(replay.stage, timeline) * TICK,
                "desired": timeline.desired,
                "ready": timeline.ready,
            }
        )
        for policy, timeline in replay.timelines.items()
    ]
    rows = pl.concat(frames).sort("timestamp", maintain_order=True).fill_nan(None)
    with writing(path), path.open("wb") as file:
        rows.write_csv(file, datetime_format="%Y-%m-%dT%H:%M:%SZ")
