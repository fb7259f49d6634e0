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


def _bell(minute: int, peak_hour: int, width: float) -> float:
    return math.exp(-0.5 * ((minute / 60.0 - peak_hour) / width) ** 2)


_BASE = [400 + _bell(minute, 14, 3) * 1400 + _bell(minute, 10, 2.5) * 800 for minute in range(MINUTES)]


def day_demand(track: Track, generator: random.Random) -> list[float]:
    """Requests in each minute of the day."""
    lingers, height = track.tail
    bursts, tails = set(track.bursts), [0.0] * (MINUTES + lingers)
    for burst in track.bursts:
        for left in range(lingers):
            tails[burst + lingers - left] += left / lingers * height
    for minute in track.aftermath:
        tails[minute] += 500
    demand, gauss, sigma = [], generator.gauss, track.noise
    for minute, base in enumerate(_BASE):
        noise, surge = gauss(0, sigma), tails[minute]
        if minute in bursts:
            surge += generator.uniform(*track.burst_size)
        load = base + noise + surge
        # The original counts the surge twice, and every published score depends on that.
        demand.append((round(load, 1) if load > 200 else 200.0) + (surge and round(surge, 1)))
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
    if track.full_day:  # a step takes the heavier of its two minutes, so that no burst falls between steps
        demand = [*map(max, demand[::2], demand[1::2], strict=True)]
    offered = [(load, round(load, 1)) for load in demand[: STEPS + 1]]
    loads = [
        (CURRICULUM_LOAD, CURRICULUM_LOAD) if step in windows else offered[step] for step in range(STEPS)
    ]
    steps = [(*load, events.get(step), step in windows) for step, load in enumerate(loads)]
    # A day track shows the step just played. Before the first, that is the end of the night.
    return Script(steps, [loads[-1], *loads] if track.full_day else offered)
