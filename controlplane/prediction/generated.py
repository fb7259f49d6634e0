"""Synthetic demand of many kinds, one value a minute, on which the starting network is trained.

No recorded trace goes into that network, so every real trace is new to it.
"""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from controlplane.contracts.trace import Series
from controlplane.prediction.history import DAY, WEEK, Floats

TIMERS = (2, 3, 5, 5, 5, 10, 10, 15, 15, 20, 30, 30, 60, 60, 60, 120, 180, 240, 360, 720, DAY, DAY, DAY, DAY)
USUAL_PEAK = 40.0  # the 99th percentile of every series


def generate(random: Generator, length: int = 12 * DAY) -> Floats:
    base = _base(random, length)
    demand = base.copy()
    for events in _events(random, length):
        kind = random.random()  # events may follow the load, ignore it, or keep hours of their own
        demand += events * (
            base / max(base.mean(), 1e-9) if kind < 0.45 else 1 if kind < 0.8 else _days(random, length)
        )
    if random.random() < 0.4:
        _cut_outages(random, demand)
    demand = _measured(random, demand / max(demand.mean(), 1e-9))
    return (demand * USUAL_PEAK / max(np.quantile(demand, 0.99), demand.mean(), 1e-9)).astype(np.float32)


def _between(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _base(random: Generator, length: int) -> Series:
    base = _days(random, length) if random.random() < 0.8 else np.ones(length)
    for shortest, longest, most in ((300, 3000, 0.5), (20, 200, 0.5), (2, 15, 0.4)):
        drift = _drift(random, length, _between(random, shortest, longest))
        if random.random() < 0.4:
            drift = lfilter([0.2], [1, -0.8], drift)
        base *= np.exp(drift * _between(random, 0.01, most))
    if random.random() < 0.2:  # growth or decline
        base *= np.exp(np.linspace(0, random.normal(0.5, 0.7), length))
    if random.random() < 0.35:  # level shifts
        shifts = random.normal(0, _between(random, 0.05, 0.3), length)
        base *= np.exp(
            np.cumsum(shifts * (random.random(length) < _between(random, 0.2, 6) / DAY)).clip(-2, 2)
        )
    if random.random() < 0.15:  # a large client comes and goes
        base *= _between(random, 0.05, 1) + _spells(
            random, length, _between(random, 3, 30), _between(random, 3, 30)
        )
    if random.random() < 0.2:  # long idle spells
        rest = _between(random, 0.001, 1) * (random.random() < 0.6)
        base *= rest + _spells(random, length, _between(random, 2, 120), _between(random, 5, 400))
    return base * (_between(random, 0.001, 0.1) if random.random() < 0.08 else 1)


def _days(random: Generator, length: int) -> Series:
    harmonics = np.arange(1, 13)[:, None]
    waves = np.cos(2 * np.pi * (harmonics * np.arange(DAY) / DAY + random.random((12, 1))))
    shape = (random.standard_normal((12, 1)) / harmonics ** random.uniform(1, 2.5) * waves).sum(axis=0)
    shape /= shape.std()
    if random.random() < 0.6:
        day = np.exp(shape * _between(random, 0.05, 1.5))
    else:  # office hours
        day = _between(random, 0.005, 0.5) + 1 / (
            1 + np.exp(-_between(random, 1, 8) * (shape - random.normal(0, 0.5)))
        )
    day = np.roll(day / day.mean(), -day.argmin())
    weekend = day.min() + (day - day.min()) * (random.uniform(0.05, 0.9) if random.random() < 0.4 else 1)
    return np.resize(np.roll(np.r_[np.tile(day, 5), weekend, weekend], random.integers(WEEK)), length)


def _drift(random: Generator, length: int, memory: float) -> Series:
    kept = np.exp(-1 / memory)
    shocks = random.standard_normal(length) * np.sqrt(1 - kept**2)
    shocks[0] = random.standard_normal()
    return np.asarray(lfilter([1], [1, -kept], shocks), np.float64)


def _spells(random: Generator, length: int, on: float, off: float) -> Series:
    count = int(4 * length / (on + off)) + 8
    lengths = np.ceil(np.tile([on, off], count) * random.lognormal(0, random.uniform(0.5, 1.5), 2 * count))
    heights = np.tile([1.0, 0.0], count) * random.lognormal(0, _between(random, 0.02, 1), 2 * count)
    return np.resize(np.repeat(heights, np.minimum(lengths, length).astype(int)), length)


def _events(random: Generator, length: int) -> list[Series]:
    events = [
        _timer(random, length) * _between(random, 0.03, 8)
        for _ in range(random.choice([0, 0, 0, 1, 1, 2, 3]))
    ]
    if random.random() < 0.5:  # short spikes
        spikes = _bursts(random, length, _between(random, 0.3, 40), 0.5, _between(random, 0.3, 4))
        events.append(spikes * _between(random, 0.05, 2))
    if random.random() < 0.35:  # flash crowds
        crowds = _bursts(
            random, length, _between(random, 0.2, 4), _between(random, 2, 60), _between(random, 5, 120)
        )
        events.append(crowds * _between(random, 0.2, 3))
    return events


def _timer(random: Generator, length: int) -> Series:
    period = int(random.choice([*TIMERS, int(random.integers(4, 200))]))
    width = max(1, int(_between(random, 0.7, max(1, min(period / 2, 180))))) if random.random() < 0.5 else 1
    starts = np.arange(random.integers(period), length, period)
    if random.random() < 0.3:
        starts += random.normal(0, _between(random, 0.3, 1 + period / 200), len(starts)).round().astype(int)
    fired = random.random(len(starts)) < random.choice([1, 1, 1, 0.9, 0.6])
    pulses = np.zeros(length)
    pulses[starts.clip(0, length - 1)] = random.lognormal(0, _between(random, 0.02, 0.7), len(starts)) * fired
    if random.random() < 0.2:
        pulses *= _spells(random, length, 3000, 1500) > 0
    shape = np.ones(width) if random.random() < 0.6 else np.exp(-1.5 * np.arange(4 * width) / width)
    if random.random() < 0.3:  # it straddles two minutes
        shape = np.convolve(shape, random.dirichlet([1, 1]))
    return np.convolve(pulses, shape)[:length]


def _bursts(random: Generator, length: int, daily: float, rise: float, fall: float) -> Series:
    demand, variety = np.zeros(length), random.uniform(0.2, 1.1)
    chances = np.exp(_drift(random, length, _between(random, 20, 600)) * random.uniform(0, 2))
    for start in random.choice(length, random.poisson(daily * length / DAY), p=chances / chances.sum()):
        up, down = rise * random.lognormal(0, 0.5), fall * random.lognormal(0, 0.5)
        age = np.arange(min(length - start, int(up + 5 * down) + 1))
        shape = np.minimum(1, (age + 1) / up) ** 1.5 * np.exp(-np.maximum(0, age - up) / down)
        demand[start : start + len(age)] += random.lognormal(0, variety) * shape
    return demand


def _cut_outages(random: Generator, demand: Series) -> None:
    for start in random.integers(0, len(demand), random.poisson(_between(random, 1, 40))):
        end = start + int(_between(random, 1, 20) if random.random() < 0.8 else _between(random, 20, 200))
        demand[start:end] *= random.choice([0, random.random()])
        if random.random() < 0.4:  # clients retry
            demand[end : end + random.integers(1, 5)] *= random.uniform(1, 1.8)


def _measured(random: Generator, demand: Series) -> Series:
    length = len(demand)
    noise = _between(random, 0.003, 0.3) * np.exp(
        _drift(random, length, _between(random, 30, 600)) * random.uniform(0, 0.5)
    )
    demand = demand * np.exp((noise * random.standard_t(random.choice([4, 8, 30]), length)).clip(-2, 1.5))
    counts: Series = random.poisson(demand * _between(random, 1, 30000)).astype(np.float64)
    if random.random() < 0.3:  # requests come in clumps
        counts = random.gamma(counts + 1e-9) * (counts > 0)
    if random.random() < 0.12:  # a moving average
        width = random.integers(2, 6)
        counts = np.convolve(counts, np.ones(width) / width)[:length]
    if random.random() < 0.12:  # a coarse export
        step = random.choice([2, 5, 5, 5, 10, 15])
        counts = np.repeat(counts.reshape(-1, step).mean(axis=1), step)
    return counts
