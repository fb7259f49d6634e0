"""From a trace and the user's settings to the stage that all policies share, with what was assumed."""

import math
from dataclasses import replace

import numpy as np

from controlplane.contracts.durations import DAY, WEEK, format_duration, parse_duration
from controlplane.contracts.entities import MOST_REPLICAS, USUAL_MAX_REPLICAS
from controlplane.contracts.errors import InputError
from controlplane.contracts.replay import ReplaySettings
from controlplane.contracts.texts import counted
from controlplane.contracts.trace import Series, Trace
from controlplane.simulation.replay import TICK, Stage

LONGEST, SHORTEST = 400 * DAY, 120
USUAL_PODS = 40
INITIAL_UTILISATION, HELD = 0.7, 300  # policies start with what a default HPA would be holding


def set_stage(trace: Trace, settings: ReplaySettings) -> tuple[Stage, list[str]]:
    if not SHORTEST <= trace.duration <= LONGEST:
        span = f"{format_duration(SHORTEST)} to {format_duration(LONGEST)}"
        raise InputError(f"the trace covers {format_duration(trace.duration)}; a replay takes {span}")
    assumed: list[str] = []
    split = _warmup_steps(trace, settings, assumed)
    history, scored = trace.rates[:split], trace.rates[split:]
    if not np.nansum(scored):
        raise InputError("the trace has no requests after its warm-up; give a shorter --warmup")
    # Assumptions come from the history alone where they can, so that the future changes no decision.
    sample, sample_name = (history, "warm-up") if np.nansum(history) else (scored, "trace")
    pod_rps = settings.pod_rps or _assume_pod_rps(sample, sample_name, settings, assumed)
    most = settings.max_replicas or _assume_maximum(np.nanmax(sample) / pod_rps, settings, assumed)
    known = history[~np.isnan(history)]
    latest = known[-max(1, int(HELD // trace.step)) :].max() if len(known) else scored[~np.isnan(scored)][0]
    stage = Stage(
        name=trace.name,
        start=float(trace.start + split * trace.step),
        rates=to_ticks(scored, trace.step),
        history=replace(trace, rates=history, replicas=None),
        pod_rps=float(pod_rps),
        initial=int(np.clip(math.ceil(latest / pod_rps / INITIAL_UTILISATION), settings.min_replicas, most)),
        delay=_whole_ticks(settings.startup, "Start-up", assumed),
        lag=_whole_ticks(settings.metric_lag, "The metric lag", assumed),
        saturating=settings.signal == "cpu",
        slo=settings.slo / 100,
        min_replicas=settings.min_replicas,
        max_replicas=most,
        timezone=trace.timezone,
    )
    return stage, assumed + _limits_of(stage)


def to_ticks(values: Series, step: float) -> Series:
    """The mean of what is known in each tick."""
    if step % TICK == 0:
        return np.repeat(values, int(step // TICK))
    edges = step * np.arange(len(values) + 1)
    tick_edges = TICK * np.arange(int(edges[-1] // TICK) + 1)
    total, covered = (
        np.diff(np.interp(tick_edges, edges, np.r_[0, np.cumsum(part)]))
        for part in (np.nan_to_num(values), ~np.isnan(values))
    )
    means: Series = np.divide(total, covered, out=np.full_like(total, np.nan), where=covered > 1e-9)
    return np.maximum(means, 0)


def _warmup_steps(trace: Trace, settings: ReplaySettings, assumed: list[str]) -> int:
    if settings.warmup is not None:
        seconds = parse_duration(settings.warmup)
    elif trace.duration >= 2 * DAY:
        seconds = min(WEEK, trace.duration / 2 // DAY * DAY)
    else:
        seconds = trace.duration / 4
    steps = int(seconds // trace.step)
    if trace.duration - steps * trace.step < SHORTEST / 2:
        length = format_duration(trace.duration)
        raise InputError(f"a warm-up of {settings.warmup} leaves nothing to score in a trace of {length}")
    if settings.warmup is None:
        length = format_duration(steps * trace.step)
        assumed.append(f"The first {length} is history to learn from, and is not scored (--warmup).")
    return steps


def _assume_pod_rps(rates: Series, where: str, settings: ReplaySettings, assumed: list[str]) -> float:
    most = settings.max_replicas or max(USUAL_MAX_REPLICAS, 4 * settings.min_replicas)
    usual = min(max(USUAL_PODS, 2 * settings.min_replicas), most / 2)
    peak = float(np.nanmax(rates))
    pod_rps = max(float(np.nanquantile(rates, 0.99)) / usual, peak / (0.8 * most))
    assumed.append(
        f"One pod serves {pod_rps:.4g} requests a second, so that the {where}'s peak needs "
        f"{math.ceil(peak / pod_rps - 1e-9)} pods. Give --pod-rps for your own service's costs."
    )
    return pod_rps


def _assume_maximum(peak_need: float, settings: ReplaySettings, assumed: list[str]) -> int:
    if peak_need > MOST_REPLICAS:
        raise InputError(
            f"at this pod-rps the peak needs {peak_need:,.0f} pods; the limit is {MOST_REPLICAS:,}"
        )
    most = min(MOST_REPLICAS, max(USUAL_MAX_REPLICAS, settings.min_replicas, math.ceil(2 * peak_need)))
    assumed.append(f"A policy may run up to {most:,} pods (--max-replicas).")
    return most


def _whole_ticks(duration: str, what: str, assumed: list[str]) -> int:
    seconds = parse_duration(duration)
    ticks = math.ceil(seconds / TICK)
    if ticks * TICK != seconds:
        assumed.append(f"{what} is rounded up to {ticks * TICK} s, a whole number of {TICK} s ticks.")
    return ticks


def _limits_of(stage: Stage) -> list[str]:
    notes = []
    if gaps := int(np.isnan(stage.rates).sum()):
        notes.append(
            f"{format_duration(gaps * TICK)} has no data. Policies are blind then, and it is not scored."
        )
    if np.nanmax(stage.need) <= stage.min_replicas:
        notes.append(
            f"The peak of {np.nanmax(stage.rates):.4g} requests a second fits in the minimum of "
            f"{counted(stage.min_replicas, 'pod')}, so there is nothing to scale. Check --pod-rps."
        )
    beyond = np.nansum(np.maximum(0, stage.need - stage.max_replicas)) / np.nansum(stage.need)
    if beyond > (1 - stage.slo) / 10:
        notes.append(
            f"{beyond:.2%} of requests are beyond {stage.max_replicas} pods, so no policy can serve them."
        )
    return notes
