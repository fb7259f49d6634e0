"""What the network sees when, at the slot `origin`, it forecasts the slot `origin + ahead`.

This one function serves pretraining, learning from history, replay and the live loop. It cuts the series
off after the origin before it reads anything, so no feature can know the future.

Features are differences from the present level, in units of the present noise. So what is learnt at night
holds at noon, and what is learnt from one service holds for another of any size.
"""

import hashlib
from typing import Any

import numpy as np
from numba import njit

from controlplane.prediction.history import DAY, HOUR, WEEK, Floats, Indices

# Unless calls are inlined, freshly compiled code rounds otherwise than cached code, and runs differ.
compiled = njit(cache=True, fastmath=True, forceinline=True, error_model="numpy")

FARTHEST = 30  # slots ahead
LIMIT = 8.0  # of a squashed value
AROUND = 24  # slots of earlier cycles that are compared with the present one
LAGS, WINDOWS, JUMP_WINDOWS = 8, (8, 16, 30, HOUR, 4 * HOUR, DAY, 4 * DAY), (30, 4 * HOUR, DAY, 4 * DAY)
MOST_CYCLES = (10, 24, 12, 2)  # of the timer, the hour, the day and the week

_RECENT = (
    *(f"lag {lag}" for lag in range(LAGS)),
    *(f"{what} of {window}" for window in WINDOWS for what in ("mean", "peak", "spread")),
    *(f"{what} of {window}" for window in (6, 20, 2 * HOUR, DAY) for what in ("step", "rms step")),
    *(f"jump of {window}" for window in JUMP_WINDOWS),
    *("level", "size", "busy level", "idle for", "unchanged for", "ahead", "youth"),
)
_CYCLE = ("last", "mean", "peak", "second", "least", "last rise", "mean rise", "peak rise", "rise spread")
_FIT = ("rescaled", "bump now", "correlation", "error", "fewness", "near peak", "wide peak", "slope")
_HABIT = ("rescaled rise", "rms rise", "peak rise", "step", "latest mean", "latest peak")
_HOURS = ("peak", "mean peak", "jump", "mean jump", "rms step", "near jump")
NAMES = (
    *_RECENT,
    *(f"same hours: {name}" for name in _HOURS),
    *(f"{season} habit: {name}" for season in ("timer", "hour") for name in _HABIT),
    *(f"{season}: {name}" for season in ("timer", "hour", "day", "week") for name in _CYCLE + _FIT),
)
SCHEMA = hashlib.sha256("\n".join(NAMES).encode()).hexdigest()[:16]
WIDTH, RECENT, CYCLE, FIT, HABIT, HOURS = map(len, (NAMES, _RECENT, _CYCLE, _FIT, _HABIT, _HOURS))
LEVEL, NOISE = 0, 1  # the columns of a frame


def describe(
    values: Floats, origins: Indices, aheads: Indices, timer: int, grain: float
) -> tuple[Floats, Floats]:
    """A row of features for each origin, and the frame in which they are measured.

    `grain` is an amount of demand too small to matter.
    """
    rows, frames = np.zeros((len(origins), WIDTH), np.float32), np.empty((len(origins), 2), np.float32)
    _describe(
        values,
        origins,
        aheads,
        timer,
        grain,
        rows,
        frames,
        np.empty((2, 2 * AROUND + FARTHEST + 1), np.float32),
    )
    return rows, frames


@compiled
def squash(value: Any) -> Any:
    """Keeps the order of values, and brings a jump of a thousand times the noise within range."""
    size = np.sqrt(np.sqrt(np.float32(1) + np.float32(4) * abs(value))) - np.float32(1)
    return np.copysign(min(size, np.float32(LIMIT)), value)


@compiled
def to_labels(demands: Floats, frames: Floats) -> Floats:
    labels = np.empty_like(demands)
    for row in range(len(labels)):
        labels[row] = squash((demands[row] - frames[row, LEVEL]) / frames[row, NOISE])
    return labels


@compiled
def to_demands(outputs: Floats, frames: Floats) -> Floats:
    """Undoes `to_labels` for rows of quantiles, and keeps each row rising."""
    demands = np.empty_like(outputs)
    for row in range(len(outputs)):
        least = 0.0
        for column in range(outputs.shape[1]):
            output = outputs[row, column]
            size = ((min(abs(output), LIMIT) + 1) ** 4 - 1) / 4
            least = max(least, frames[row, LEVEL] + frames[row, NOISE] * np.copysign(size, output))
            demands[row, column] = least
    return demands


@compiled
def _describe(
    values: Floats,
    origins: Indices,
    aheads: Indices,
    timer: int,
    grain: float,
    rows: Floats,
    frames: Floats,
    scratch: Floats,
) -> None:
    for index in range(len(origins)):
        past, ahead, row = values[: origins[index] + 1], aheads[index], rows[index]
        level, noise = _recent(past, ahead, grain, row)
        _same_hours(past, ahead, level, row[RECENT:])
        at = RECENT + HOURS
        for period in (timer, HOUR):
            _habit(past, ahead, period, level, noise, row[at:])
            at += HABIT
        for season, period in enumerate((timer, HOUR, DAY, WEEK)):
            cycles = _cycles(past, ahead, period, MOST_CYCLES[season], level, row[at:], scratch)
            if cycles:
                _fit(past, ahead, period, cycles, level, noise, row[at + CYCLE :], scratch)
            at += CYCLE + FIT
        per_noise = np.float32(1 / noise)
        for column in range(WIDTH):
            row[column] = squash(row[column] * per_noise)
        frames[index, LEVEL], frames[index, NOISE] = level, noise


@compiled
def _recent(past: Floats, ahead: int, grain: float, row: Floats) -> tuple[float, float]:
    age = len(past)
    level = _level(past, age - 1)
    for lag in range(LAGS):
        row[lag] = past[max(0, age - 1 - lag)] - level
    at, mean, square = LAGS, 0.0, 0.0
    for window in WINDOWS:
        mean, peak, square = _moments(past[-window:])
        row[at], row[at + 1], row[at + 2] = (
            mean - level,
            peak - level,
            np.sqrt(max(0.0, square - mean * mean)),
        )
        at += 3
    size, busy = np.sqrt(square), square / (mean + grain)
    for window in (6, 20, 2 * HOUR, DAY):
        row[at], row[at + 1] = _steps(past[-window:])
        at += 2
    noise = (row[at - 6] + row[at - 4]) / 2 + 0.004 * (size + level) + 0.3 * level / age + grain
    for window in JUMP_WINDOWS:
        row[at] = _jump(past[-window:])
        at += 1
    idle = unchanged = 0
    while idle < min(age, 5 * HOUR) and past[age - 1 - idle] < 0.15 * busy:
        idle += 1
    while unchanged < min(age - 1, 4 * HOUR) and past[age - 2 - unchanged] == past[age - 1]:
        unchanged += 1
    row[at], row[at + 1], row[at + 2] = level, size, busy - level
    row[at + 3], row[at + 4] = noise * idle / 5, noise * unchanged / 3
    row[at + 5], row[at + 6] = noise * (ahead - 1) / 2, noise * 200 / (age + 30)
    return level, noise


@compiled
def _same_hours(past: Floats, ahead: int, level: float, row: Floats) -> None:
    """How high and how rough the hours around the target were on earlier days."""
    target = len(past) - 1 + ahead
    days = min(7, target // DAY)
    for day in range(1, days + 1):
        then = target - day * DAY
        peak, jump = (
            _moments(past[max(0, then - 90) : then + 90])[1],
            _jump(past[max(0, then - 60) : then + 60]),
        )
        row[0] = peak - level if day == 1 else max(row[0], peak - level)
        row[1] += (peak - level) / days
        row[2] = max(row[2], jump)
        row[3] += jump / days
        row[4] += _steps(past[max(0, then - 10) : then + 20])[1] / days
        row[5] = max(row[5], _jump(past[max(0, then - 8) : then + 8]))


@compiled
def _habit(past: Floats, ahead: int, period: int, level: float, noise: float, row: Floats) -> None:
    """What followed this point of a short cycle over very many cycles, which brings out a faint timer."""
    latest = len(past) - 1 - (ahead + period - 1) // period * period
    cycles = min(96, (latest - 3) // period + 1)
    rises = squares = levels = highest = steps = recent = recent_peak = 0.0
    for cycle in range(cycles):
        then = latest - cycle * period
        before, after = _level(past, then), past[then + ahead]
        rises += after - before
        squares += (after - before) ** 2
        levels += (after + before) / 2
        highest = max(highest, after - before)
        steps += abs(after - past[then + ahead - 1])
        if cycle < 3:
            recent, recent_peak = recent + after, max(recent_peak, after)
    if cycles > 0:
        row[0] = rises / cycles * min(3.0, (level + noise) / (levels / cycles + noise))
        row[1], row[2], row[3] = np.sqrt(squares / cycles), highest, steps / cycles
        row[4], row[5] = recent / min(cycles, 3) - level, recent_peak - level


@compiled
def _cycles(
    past: Floats, ahead: int, period: int, most: int, level: float, row: Floats, profiles: Floats
) -> int:
    """The target's slot in the latest cycles. Leaves their sum and peak around it in `profiles`."""
    latest = len(past) - 1 - (ahead + period - 1) // period * period
    cycles = max(0, min(most, (latest - AROUND) // period + 1))
    total, top = profiles[0], profiles[1]
    total[:], top[:] = 0, 0
    peak = second = rises = squares = 0.0
    least, highest = 1e30, -1e30
    for cycle in range(cycles):
        then = latest - cycle * period
        window = past[then - AROUND : then + ahead + AROUND + 1]
        for slot in range(len(window)):
            total[slot] += window[slot]
            top[slot] = max(top[slot], window[slot])
        after = past[then + ahead]
        rise = after - _level(past, then)
        if not cycle:
            row[0], row[5] = after - level, rise
        second, peak, least = max(second, min(peak, after)), max(peak, after), min(least, after)
        rises, squares, highest = rises + rise, squares + rise * rise, max(highest, rise)
    if cycles:
        row[1], row[2] = total[AROUND + ahead] / cycles - level, peak - level
        row[3], row[4] = (second if cycles > 1 else peak) - level, least - level
        row[6], row[7] = rises / cycles, highest
        row[8] = np.sqrt(max(0.0, squares / cycles - (rises / cycles) ** 2))
    return cycles


@compiled
def _fit(
    past: Floats,
    ahead: int,
    period: int,
    cycles: int,
    level: float,
    noise: float,
    row: Floats,
    profiles: Floats,
) -> None:
    """How well the earlier cycles match the present one so far, and what they say when scaled to it."""
    total, top, recent, target = profiles[0], profiles[1], past[-AROUND - 1 :], AROUND + ahead
    shared = theirs = ours = error = 0.0
    for slot in range(AROUND):
        their_step, our_step = (total[slot + 1] - total[slot]) / cycles, recent[slot + 1] - recent[slot]
        shared += their_step * our_step
        theirs += their_step * their_step
        ours += our_step * our_step
        error += abs(total[slot + 1] / cycles - recent[slot + 1])
    then, now = _moments(total[AROUND - 7 : AROUND + 1])[0] / cycles, _moments(recent[-8:])[0]
    ratio = min(3.0, (now + noise) / (then + noise))
    row[0], row[1] = (total[target] / cycles - then) * ratio + now - level, total[AROUND] / cycles - then
    row[2] = 2 * noise * shared / (np.sqrt(theirs * ours) + 0.1 * noise * noise)
    row[3], row[4] = error / AROUND, 2 * noise / np.sqrt(cycles)
    row[5] = _moments(top[target - 1 : target + 2])[1] - level
    if period >= HOUR:
        row[6] = _moments(top[target - 10 : target + 11])[1] - level
        coming, gone = (
            _moments(total[AROUND + 1 : target + 12])[0],
            _moments(total[AROUND - 11 : AROUND + 1])[0],
        )
        row[7] = (coming - gone) / cycles * ratio


@compiled
def _level(past: Floats, slot: int) -> float:
    earlier = past[max(0, slot - 1)] + past[max(0, slot - 2)] + past[max(0, slot - 3)]
    return float(0.625 * past[slot] + 0.125 * earlier)


@compiled
def _moments(window: Floats) -> tuple[Any, Any, Any]:
    """Mean, peak and mean square. Positive floats order as their bits do, and integer maxima are fast."""
    total = square = np.float32(0)
    bits, peak = window.view(np.int32), np.int32(0)
    for slot in range(len(window)):
        total += window[slot]
        square += window[slot] * window[slot]
        peak = max(peak, bits[slot])
    return total / len(window), np.int32(peak).view(np.float32), square / len(window)


@compiled
def _steps(window: Floats) -> tuple[Any, Any]:
    """The mean and the root mean square size of a change from one slot to the next."""
    after = window[1:]
    total = square = np.float32(0)
    for slot in range(len(after)):
        step = after[slot] - window[slot]
        total += abs(step)
        square += step * step
    return total / max(1, len(after)), np.sqrt(square / max(1, len(after)))


@compiled
def _jump(window: Floats) -> Any:
    """The largest rise from one slot to the next."""
    after, largest = window[1:], np.int32(0)
    for slot in range(len(after)):
        largest = max(largest, np.float32(after[slot] - window[slot]).view(np.int32))
    return np.int32(largest).view(np.float32)
