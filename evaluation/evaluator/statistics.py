"""Paired confidence intervals that respect dependence in time.

One minute of a run resembles the next, so requests and minutes are not independent samples. Runs with
different seeds are. So each pair of runs gives one difference, and all dependence stays inside it.
A single pair is cut into blocks, each far longer than the memory of its series.
"""

import numpy as np
from msgspec.structs import replace
from scipy.special import stdtrit  # Student's quantiles, without the second that scipy.stats takes to load

from controlplane.contracts.trace import Series
from evaluation.evaluator.reports import Description, Interval

LEAST_UNITS, MOST_BLOCKS = 5, 20
MEMORIES_A_BLOCK = 4


class TooLittleEvidenceError(Exception):
    """The message says why there can be no interval."""


def describe(values: Series) -> Description:
    return Description(
        runs=len(values),
        mean=float(values.mean()),
        median=float(np.median(values)),
        deviation=float(values.std(ddof=1)) if len(values) > 1 else None,
        least=float(values.min()),
        most=float(values.max()),
    )


def across_runs(gains: Series, confidence: float) -> Interval:
    if len(gains) < LEAST_UNITS and gains[0] and not np.ptp(gains):
        raise TooLittleEvidenceError(f"{len(gains)} equal differences do not show how much runs vary")
    return _student(gains, confidence, f"paired t over {len(gains)} whole runs")


def across_time(gains: Series, confidence: float) -> Interval:
    """`gains` has one value for each window of a single pair of runs."""
    blocks = min(MOST_BLOCKS, int(len(gains) / (MEMORIES_A_BLOCK * _memory(gains))))
    if blocks < LEAST_UNITS:
        raise TooLittleEvidenceError("the run is too short for how slowly its difference drifts")
    # Cutting the running sum gives blocks of equal length, whose mean is the mean of all windows.
    edges = np.linspace(0, len(gains), blocks + 1)
    sums = np.interp(edges, np.arange(len(gains) + 1), np.r_[0, np.cumsum(gains)])
    return _student(np.diff(sums) / np.diff(edges), confidence, f"paired t over {blocks} blocks of one run")


def no_finer_than(interval: Interval, gain: float, requests: int) -> Interval:
    """A few requests that all went well vary by nothing, but rule out only a common failure."""
    unseen = 1 - ((1 - interval.confidence) / 2) ** (1 / requests)
    return replace(interval, low=min(interval.low, gain - unseen), high=max(interval.high, gain + unseen))


def _student(gains: Series, confidence: float, method: str) -> Interval:
    mean, error = float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(gains)))
    tails = np.array([1 - confidence, 1 + confidence]) / 2
    low, high = mean + error * stdtrit(len(gains) - 1, tails) if error else (mean, mean)
    # Adding zero turns -0.0 into 0.0, as PostgreSQL would after the record's digest was taken.
    return Interval(low=float(low) + 0.0, high=float(high) + 0.0, confidence=confidence, method=method)


def _memory(series: Series) -> float:
    """The integrated autocorrelation time, in windows, by Geyer's initial positive sequence."""
    if not np.ptp(series):
        return 1.0
    centred = series - series.mean()
    correlations = np.correlate(centred, centred, "full")[len(series) - 1 :] / (centred @ centred)
    pairs = correlations[: len(series) // 2 * 2].reshape(-1, 2).sum(axis=1)
    return max(1.0, 2 * float(pairs[np.cumprod(pairs > 0).astype(bool)].sum()) - 1)
