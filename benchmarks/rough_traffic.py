"""Writes fortnights of traffic without timers: `python -m benchmarks.rough_traffic FOLDER [FIRST_SEED]`.

They are written apart from the load that trained the starting network, so that they can test it.
"""

import sys
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.random import Generator

from controlplane.contracts.trace import Series

DAYS, DAY, SEEDS = 14, 1440, 3  # one value a minute
MINUTES = np.arange(DAYS * DAY)


def between(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def drift(random: Generator, memory: float, spread: float) -> Series:
    shocks = random.normal(0, spread * np.sqrt(2 / memory), len(MINUTES))
    return np.exp(list(accumulate(shocks, lambda last, shock: last * (1 - 1 / memory) + shock)))


def daily(random: Generator) -> Series:
    angle = 2 * np.pi * (MINUTES / DAY + random.random())
    wave = 1 + random.uniform(0.15, 0.6) * np.sin(angle)
    wave += random.uniform(0, 0.15) * np.sin(2 * angle + random.uniform(0, 6))
    return (
        wave * drift(random, 400, random.uniform(0.04, 0.2)) * drift(random, 12, random.uniform(0.01, 0.07))
    )


def moments(random: Generator, fewest: float, most: float) -> list[int]:
    """At random, between so many a day."""
    return random.integers(0, len(MINUTES), random.poisson(DAYS * between(random, fewest, most))).tolist()


def crowds(random: Generator) -> Series:
    load = daily(random)
    for start in moments(random, 0.3, 1.5):
        age, rise = MINUTES - start, between(random, 3, 25)
        arrived = between(random, 0.5, 4) / (1 + np.exp(-np.clip(age / rise * 6, -50, 50)))
        load += arrived * np.exp(-np.maximum(age, 0) / between(random, 20, 150))
    return load


def growth(random: Generator) -> Series:
    return daily(random) * between(random, 2, 6) ** (MINUTES / len(MINUTES))


def spikes(random: Generator) -> Series:
    load, height = daily(random), between(random, 0.3, 1)
    for start in moments(random, 1, 12):
        load[start : start + random.integers(1, 5)] += height * (0.5 + min(random.pareto(2.5), 6))
    return load


def outages(random: Generator) -> Series:
    load = daily(random)
    for start in moments(random, 0.4, 2):
        end = start + int(between(random, 4, 90))
        load[start:end] *= random.uniform(0, 0.1)
        retries = load[end : end + 30]
        retries *= 1 + random.uniform(0.1, 1) * np.exp(-np.arange(len(retries)) / 5)
    return load


def bursts(random: Generator) -> Series:
    load = np.full(len(MINUTES), between(random, 0.01, 0.1))
    for start in moments(random, 4, 30):
        burst = load[start : start + int(between(random, 2, 40))]
        burst += random.lognormal(0, 0.4) * random.uniform(0.7, 1.3, len(burst))
    return load


def shifts(random: Generator) -> Series:
    load = daily(random)
    for start in moments(random, 0.4, 2):
        load[start : start + int(between(random, 60, 3000))] *= np.exp(random.normal(0, 0.35))
    return load


def clients(random: Generator) -> Series:
    load = 0.3 * daily(random)
    for _ in range(int(between(random, 8, 60))):
        left, weight = 0, random.lognormal(-2.5, 0.7)
        while left < len(MINUTES):
            came = left + int(20 * (1 + random.pareto(1.4)))
            left = came + int(4 * (1 + random.pareto(1.4)))
            load[came:left] += weight
    return load


def walk(random: Generator) -> Series:
    return drift(random, between(random, 100, 1500), 0.45) * drift(random, 4, between(random, 0.03, 0.15))


def main(folder: Path, first_seed: int = 2000) -> None:
    folder.mkdir(exist_ok=True)
    stamps = np.datetime64("2026-03-02T00:00") + MINUTES
    for kind in (crowds, growth, spikes, outages, bursts, shifts, clients, walk):
        for seed in range(first_seed, first_seed + SEEDS):
            random = np.random.default_rng([seed, *kind.__name__.encode()])
            counts = random.poisson(kind(random) * between(random, 150, 8000))
            rows = (f"{stamp}Z,{count}\n" for stamp, count in zip(stamps, counts, strict=True))
            (folder / f"{kind.__name__}-{seed}.csv").write_text("timestamp,requests\n" + "".join(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
