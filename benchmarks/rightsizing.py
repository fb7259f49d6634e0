"""Role D's sizes against the VPA's recommender: `python -m benchmarks.rightsizing`.

One pod that cannot be replicated, four weeks of generated use at one sample a minute. Each recommendation
stands for the next hour, and the first two days are not scored. The VPA here is its documented default: the
90th percentile with a half-life of a day, plus 15%, of CPU samples and of daily memory peaks.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from controlplane.contracts.actions import MIB
from controlplane.contracts.entities import Service, Usage
from controlplane.contracts.trace import Series
from controlplane.policy.roles.rightsizing import UsageHistory

HOUR, DAY = 60, 1440  # in samples
UNSCORED = 2 * DAY
VPA_FLOORS = 0.025, 250e6


class Score(NamedTuple):
    cpu: float  # mean request
    cpu_short: float  # share of the CPU wanted that lay above the request
    memory: float
    memory_short: int  # minutes above the request


def workloads(days: int, seed: int = 0) -> Iterator[tuple[str, Series, Series]]:
    random, day = np.random.default_rng(seed), np.arange(days * DAY) / DAY
    wave = 1 + 0.6 * np.sin(2 * np.pi * day)
    bursts = np.repeat(random.random(len(day) // 10) < 0.04, 10)
    random_days = np.random.default_rng([seed, 1]).lognormal(0, 0.3, days)
    for name, shape, resting_memory in (
        ("steady", np.ones(len(day)), 800),
        ("small", np.full(len(day), 0.1), 60),
        ("daily", wave, 800),
        ("weekly", wave * np.where(day % 7 >= 5, 0.3, 1), 800),
        ("bursty", 1 + 2.0 * bursts, 800),
        ("growing", wave * 1.03**day, 800),
        ("halved", wave * np.where(day > days / 2, 0.5, 1), 800),
        ("doubled", wave * np.where(day > days * 0.6, 2, 1), 800),
        ("fading", wave * 0.97**day, 800),
        ("holiday", np.roll(wave * np.where((day % 7 >= 5) | (day // 1 == 21), 0.3, 1), 9 * HOUR), 800),
        ("erratic", wave * np.repeat(random_days, DAY), 800),
    ):
        cpu = shape * random.lognormal(0, 0.04, len(day))
        yield name, cpu, (resting_memory + 200 * shape) * random.lognormal(0, 0.01, len(day)) * MIB


def _decayed_p90(values: Series, ages_in_days: Series) -> float:
    return float(np.quantile(values, 0.9, weights=0.5**ages_in_days, method="inverted_cdf"))


def vpa(cpu: Series, memory: Series) -> Iterator[tuple[float, float]]:
    for now in range(UNSCORED, len(cpu), HOUR):
        first = max(0, now - 8 * DAY) // DAY * DAY
        peaks = np.maximum.reduceat(memory[first:now], np.arange(0, now - first, DAY))
        cores = _decayed_p90(cpu[first:now], np.arange(now - first)[::-1] / DAY)
        size = _decayed_p90(peaks, np.arange(len(peaks), dtype=float)[::-1])
        yield max(VPA_FLOORS[0], 1.15 * cores), max(VPA_FLOORS[1], 1.15 * size)


def ours(cpu: Series, memory: Series) -> Iterator[tuple[float, float]]:
    service, history = Service(name="pod", replicas=1, ready=1, max_replicas=1), UsageHistory()
    for now, (cores, size) in enumerate(zip(cpu.tolist(), memory.tolist(), strict=True)):
        if now >= UNSCORED and not now % HOUR:
            service = replace(service, cpu=history.cpu_target(service), memory=history.memory_target(service))
            yield service.cpu, service.memory
        history.add(service, Usage(at=60.0 * now, demand=0.0, cpu=cores, memory=size))


def score(sizes: Iterable[tuple[float, float]], cpu: Series, memory: Series) -> Score:
    cores, size = np.repeat(np.array(list(sizes)), HOUR, axis=0).T
    cpu, memory = cpu[UNSCORED:], memory[UNSCORED:]
    short = np.maximum(0, cpu - cores).sum() / cpu.sum()
    return Score(float(cores.mean()), float(short), float(size.mean()), int((memory > size).sum()))


def cores_to_match(sizes: list[tuple[float, float]], cpu: Series, memory: Series, short: float) -> float:
    """The mean request of these sizes, once they are scaled to be just that short of CPU."""
    low, high = 0.5, 4.0
    while high - low > 1e-4:
        factor = (low + high) / 2
        scaled = score([(cores * factor, size) for cores, size in sizes], cpu, memory)
        low, high = (factor, high) if scaled.cpu_short > short else (low, factor)
    return scaled.cpu


def main() -> None:
    print(f"{'':16}{'cores':>8}{'CPU short':>11}{'MiB':>7}{'minutes short':>15}")
    for name, cpu, memory in workloads(28):
        theirs = list(vpa(cpu, memory))
        scores = {"D": score(ours(cpu, memory), cpu, memory), "VPA": score(theirs, cpu, memory)}
        for label, one in scores.items():
            memory_columns = f"{one.memory / MIB:7.0f}{one.memory_short:15}"
            print(f"{name:10}{label:6}{one.cpu:8.3f}{one.cpu_short:11.3%}{memory_columns}")
        if scores["VPA"].cpu < scores["D"].cpu and scores["VPA"].cpu_short > scores["D"].cpu_short:
            matched = cores_to_match(theirs, cpu, memory, scores["D"].cpu_short)
            print(
                f"{name:10}{'VPA':6}{matched:8.3f}  with its margin raised until it is as seldom short as D"
            )


if __name__ == "__main__":
    main()
