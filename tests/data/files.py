"""One small load, and the pieces from which the tests write it in many ways."""

from datetime import UTC, datetime, timedelta

import numpy as np

START = datetime(2024, 3, 13, 9, 0, tzinfo=UTC)
COUNTS = [1200, 90, 4530, 0, 660, 1230, 75, 2400] * 5
TIMES = [START + timedelta(minutes=minute) for minute in range(len(COUNTS))]
RATES = np.array(COUNTS) / 60


def iso(time):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def table(header="timestamp,requests", row="{iso},{count}", times=TIMES, counts=COUNTS):
    rows = (
        row.format(t=t, iso=iso(t), unix=int(t.timestamp()), count=c, rate=c / 60, thousands=c / 60_000)
        for t, c in zip(times, counts, strict=True)
    )
    return "\n".join([header, *rows]).lstrip("\n") + "\n"


def assert_load(trace, rates=RATES, start=START, step=60):
    assert (trace.start, trace.step) == (start.timestamp(), step)
    np.testing.assert_allclose(trace.rates, rates, atol=1e-9)


def said(trace):
    return "\n".join(trace.notes)
