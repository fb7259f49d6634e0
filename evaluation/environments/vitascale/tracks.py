"""What happens in each step of a track, whatever the agent does.

The bench tracks must match the original to the last digit, so the order of random draws, sums and roundings
is fixed. The day tracks take the same generator and play all of its 24 hours.
"""

import math
import random
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from controlplane.contracts.errors import InputError

STEPS, MINUTES = 720, 1440
INSTANCE_CAPACITY = 175  # requests a minute
INSTANCE_COST = 0.10  # a step
FEWEST, FIRST_FLEET, MOST = 2, 8, 30
CURRICULUM_LOAD = 600.0


@dataclass(frozen=True, kw_only=True)
class Track:
    level: int  # 1 to 3
    about: str
    seed: int
    noise: float
    bursts: tuple[int, ...] = ()  # minutes
    burst_size: tuple[float, float] = (0, 0)
    tail: tuple[int, float] = (0, 0)  # the minutes that a burst lingers, and the height that it starts from
    aftermath: range = range(0)
    events: dict[int, str] = field(default_factory=dict)
    curriculum: tuple[range, ...] = ()
    full_day: bool = False
    startup: int = 0  # steps before a new instance serves

    @property
    def difficulty(self) -> str:
        return ("easy", "medium", "hard")[self.level - 1]


_BENCH = (
    Track(level=1, about="A daily curve with light noise", seed=42, noise=30),
    Track(
        level=2,
        about="Bursts and lost nodes",
        seed=123,
        noise=50,
        bursts=(187, 412, 633, 891, 1045, 1287),
        burst_size=(800, 1500),
        tail=(15, 600),
        events={420: "node_down", 980: "node_down"},
    ),
    Track(
        level=3,
        about="Heavy noise, tall bursts, failures, price spikes and curriculum windows",
        seed=777,
        noise=120,
        bursts=(95, 218, 337, 445, 589, 672, 788, 901, 1023, 1156, 1289, 1380),
        burst_size=(1200, 2200),
        tail=(20, 800),
        aftermath=range(921, 951),
        events={
            **dict.fromkeys((150, 345, 690, 1200), "node_down"),
            **dict.fromkeys((520, 1050), "price_spike"),
            **dict.fromkeys((780, 1340), "carbon_peak"),
            920: "cascade_failure",
        },
        curriculum=(range(180, 206), range(420, 451), range(780, 801), range(1100, 1136)),
    ),
)
BENCH_TRACKS = {f"{track.difficulty}_bench": track for track in _BENCH}
DAY_TRACKS = {f"{track.difficulty}_day": replace(track, full_day=True, startup=2) for track in _BENCH}
TRACKS = BENCH_TRACKS | DAY_TRACKS


class Script(NamedTuple):
    """Each load comes exact, for sums, and rounded, as it is reported."""

    steps: list[tuple[float, float, str | None, bool]]  # load, event, and whether it is a curriculum step
    shown: list[tuple[float, float]]  # the load in the observation before each step, and in the last one


def find_track(name: str) -> Track:
    if name not in TRACKS:
        raise InputError(f"unknown task {name!r}: choose from {', '.join(TRACKS)}")
    return TRACKS[name]


def day_demand(track: Track, generator: random.Random) -> list[float]:
    """Requests in each minute of the day."""
    lingers, height = track.tail
    demand = []
    for minute in range(MINUTES):
        hour = minute / 60.0
        base = (
            400
            + math.exp(-0.5 * ((hour - 14) / 3) ** 2) * 1400
            + math.exp(-0.5 * ((hour - 10) / 2.5) ** 2) * 800
        )
        noise = generator.gauss(0, track.noise)
        surge = generator.uniform(*track.burst_size) if minute in track.bursts else 0.0
        for burst in track.bursts:
            if burst < minute <= burst + lingers:
                surge += (burst + lingers - minute) / lingers * height
        if minute in track.aftermath:
            surge += 500
        # The original counts the surge twice, and every published score depends on that.
        demand.append(round(max(200.0, base + noise + surge), 1) + round(surge, 1))
    return demand


@lru_cache(maxsize=16)
def script(name: str, seed: int) -> Script:
    track, generator = TRACKS[name], random.Random(seed)
    if track.full_day:  # an agent must not be able to learn the bursts by heart
        track = replace(track, bursts=tuple(generator.sample(range(MINUTES), len(track.bursts))))
    demand = day_demand(track, generator)
    span = MINUTES // STEPS if track.full_day else 1
    windows = {minute // span for window in track.curriculum for minute in window}
    events = {minute // span: event for minute, event in track.events.items()}
    # A step of two minutes takes the heavier one, so that no burst falls between steps.
    loads = [
        CURRICULUM_LOAD if step in windows else max(demand[step * span : (step + 1) * span])
        for step in range(STEPS)
    ]
    # A day track shows the step just played. Before the first, that is the last minute of the night.
    shown = [demand[-1], *loads] if track.full_day else demand[: STEPS + 1]
    return Script(
        [(load, round(load, 1), events.get(step), step in windows) for step, load in enumerate(loads)],
        [(load, round(load, 1)) for load in shown],
    )
