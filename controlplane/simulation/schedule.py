"""The work that a scenario offers under one seed. It is fixed before the run, so rivals face the same."""

import zlib
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from controlplane.contracts.trace import Series
from controlplane.simulation.scenario import DagSpec, RequestSpec, Scenario, ServiceSpec

NOISE_MEMORY = 120.0  # seconds over which the noise in a load is correlated


class Arrival(NamedTuple):
    at: float
    name: str
    spec: RequestSpec | DagSpec


def chance(seed: int, *keys: object) -> np.random.Generator:
    """A stream of its own for each purpose, so that no draw depends on what a controller did."""
    return np.random.default_rng([seed, zlib.crc32(repr(keys).encode())])


def offered_rates(scenario: Scenario, service: ServiceSpec) -> tuple[Series, Series]:
    """Requests a second in each tick of the history, and in each tick of the run."""
    load, past = service.load, round(scenario.history / scenario.tick)
    elapsed = np.arange(-past, scenario.ticks) * scenario.tick
    rates = np.full(len(elapsed), 100.0 if load.rate is None else float(load.rate))
    if load.rates:
        rates = np.take(
            np.array(load.rates, float), ((elapsed - elapsed[0]) // load.step).astype(int) % len(load.rates)
        )
    rates *= 1 + load.swing * np.cos(2 * np.pi * (elapsed - load.peak_at) / load.period)
    for spike in load.spikes:
        since = elapsed - spike.at
        height = np.clip(since / spike.ramp, 0, 1) if spike.ramp else 1.0
        rates *= 1 + (spike.factor - 1) * height * ((since >= 0) & (since < spike.duration))
    kept = float(np.exp(-scenario.tick / NOISE_MEMORY))
    shocks = np.sqrt(1 - kept**2) * chance(scenario.seed, "load", service.name).standard_normal(len(rates))
    drift = np.array([*accumulate(shocks.tolist(), lambda last, shock: kept * last + shock)])
    rates *= np.exp(load.noise * drift - load.noise**2 / 2)
    return rates[:past], rates[past:]


def arrivals(scenario: Scenario) -> list[Arrival]:
    found = []
    specs: list[RequestSpec | DagSpec] = [*scenario.requests, *scenario.dags]
    for spec in specs:
        delays = scenario.jitter * chance(scenario.seed, "arrival", spec.name).random(spec.count)
        for index, name in enumerate(spec.names()):
            found.append(Arrival(spec.at + (index + float(delays[index])) * spec.every, name, spec))
    return sorted(found, key=lambda arrival: arrival.at)


def run_time(scenario: Scenario, name: str, declared: float) -> float:
    """A declared duration is an upper estimate."""
    return declared * (1 - scenario.jitter * chance(scenario.seed, "run time", name).random())
