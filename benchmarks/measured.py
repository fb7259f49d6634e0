"""Our controller against the real HPA, on real requests, beside what replay predicts.

    python -m benchmarks.measured TRACE.csv [--minutes 90] [--pairs 3] [--keep FOLDER]

It needs the lab's programs (.ci/install-lab), a quiet machine, and about seven minutes.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measured_lab import SPEED, run_arms
from benchmarks.pod_servers import FULL, POD_RPS
from controlplane.adapters.traces import read_trace
from controlplane.config.startup import open_database
from controlplane.contracts.durations import DAY, HOUR, MINUTE
from controlplane.contracts.experiments import Plan
from controlplane.contracts.replay import ReplaySettings
from controlplane.contracts.trace import Trace
from controlplane.simulation.replay import TICK, Stage
from evaluation.evaluator.printing import figures
from evaluation.evaluator.registration import Played
from evaluation.replay.outcomes import totals
from evaluation.replay.play import play_controller
from evaluation.replay.rivals import play_hpa, tune_hpa
from evaluation.replay.staging import set_stage
lazy from evaluation.experiments import measured, planning, store

HISTORY_DAYS, TUNING_DAYS = 10, 7
BUSY_PODS, MOST_PODS = 20, 60  # at the history's 99th percentile, and at most
LATENCY_SLO = 1.0


def stages(trace: Trace, minutes: int) -> tuple[Stage, Stage]:
    """The week on which the HPA is tuned, and the stretch that is played.

    That stretch is at the time of day when the history's load rises most, so nobody picks it by its result.
    """
    day, steps = round(DAY / trace.step), round(minutes * MINUTE / trace.step)
    history = trace.rates[: HISTORY_DAYS * day]
    if len(trace.rates) < (HISTORY_DAYS + 1) * day:
        sys.exit(f"the trace must cover {HISTORY_DAYS + 1} days")
    rates = np.minimum(trace.rates * BUSY_PODS / np.nanquantile(history, 0.99), 2 * MOST_PODS) * POD_RPS
    profile = np.nanmean(history.reshape(HISTORY_DAYS, day), axis=0)
    halves = np.convolve(profile, np.ones(steps // 2), "valid")
    first = len(history) + int(np.argmax(halves[steps // 2 :] - halves[: -(steps // 2)]))

    def stage(start: int, end: int) -> Stage:
        warmup = f"{start * trace.step:.0f}s"
        settings = ReplaySettings(pod_rps=POD_RPS, warmup=warmup, max_replicas=MOST_PODS, signal="cpu")
        return set_stage(replace(trace, rates=rates[:end]), settings)[0]

    return stage(first - TUNING_DAYS * day, first), stage(first, first + steps)


def measure(trace: Trace, minutes: int, pairs: int, folder: Path) -> None:
    os.environ["CLOUD_ORCHESTRATOR_HOME"] = str(folder / "home")
    open_database()
    week, stage = stages(trace, minutes)
    rival = tune_hpa(week).best
    hpa = (
        f"HPA at {round(rival.target * FULL)}% CPU, minimum {rival.min_replicas}, "
        f"scale-down window {rival.down_window / MINUTE:g} min"
    )
    predictions = play_controller(stage).timeline, play_hpa(stage, rival)
    plan = Plan(baseline=hpa, primary="allocated_core_hours", guard=("good_share=0.1%",), seeds=pairs)
    traffic = Played(
        name=trace.name,
        synthetic=trace.synthetic,
        step=trace.step / SPEED,
        rates=tuple(np.nan_to_num(stage.rates[:: round(trace.step / TICK)]).tolist()),
        even=True,
        latency_slo=LATENCY_SLO,
        timeout=5 * LATENCY_SLO,
        capacity=f"up to {MOST_PODS} pods of one core, each serving {POD_RPS:g} requests a second",
        faults="none",
    )
    registration = planning.draw_up("measured", plan, traffic)
    store.register(registration)
    print(f"Registered {registration.digest}. Playing for {minutes * MINUTE / SPEED:.0f} s.", file=sys.stderr)
    run_arms(registration, stage, rival, folder)
    assessment = measured.assess_ledgers(registration, folder)
    store.conclude(assessment)

    start, requests = np.datetime64(round(stage.start), "s"), np.nansum(stage.rates) * TICK / SPEED
    print(f"{trace.name}, {minutes} minutes from {start} UTC, {requests:,.0f} requests a run.\n")
    report(assessment, [totals(stage.need, *timeline) for timeline in predictions], minutes * MINUTE / HOUR)


def report(assessment, predicted, hours: float) -> None:
    held, good = assessment.comparisons[:2]
    print("| Controller | Good requests, measured | Replay | Mean pods, measured | Replay | Replay's error |")
    print("|---|---|---|---|---|---|")
    for arm, replay in zip(("candidate", "baseline"), predicted, strict=True):
        if getattr(held, arm) and getattr(good, arm):
            share, pods = getattr(good, arm).mean, getattr(held, arm).mean * SPEED / hours
            replay_share, replay_pods = 1 - replay.failed_share, replay.pod_hours / hours
            print(
                f"| {getattr(assessment, arm)} | {share:.3%} | {replay_share:.3%} | "
                f"{pods:.2f} | {replay_pods:.2f} | "
                f"{100 * (replay_share - share):+.3f} points, {replay_pods / pods - 1:+.1%} pods |"
            )
    print(f"\n{assessment.summary}")
    if held.interval and good.interval:
        saved = (one * SPEED / hours for one in (held.gain, held.interval.low, held.interval.high))
        print("Pods saved: {:+.2f} ({:+.2f} to {:+.2f}).".format(*saved), end=" ")
        print("Gain in good requests: {} ({}).".format(*figures(good)[2:]), f"95%, {held.interval.method}.")
    print(*assessment.doubts[1:], sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trace", type=Path, help="at least 11 days, in steps of one minute")
    parser.add_argument("--minutes", type=int, choices=range(4, 121), metavar="4..120", default=90)
    parser.add_argument("--pairs", type=int, choices=range(1, 6), default=3)
    parser.add_argument("--keep", type=Path, help="a new folder for the ledgers and the records")
    given = parser.parse_args()
    trace = read_trace(given.trace)
    if trace.step != MINUTE:
        sys.exit("the trace must have steps of one minute")
    with tempfile.TemporaryDirectory() as scratch:
        if given.keep:
            given.keep.mkdir(parents=True)
        measure(trace, given.minutes, given.pairs, given.keep or Path(scratch))


if __name__ == "__main__":
    main()
