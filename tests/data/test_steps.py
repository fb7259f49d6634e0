from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from controlplane.adapters.tables import source
from tests.data.files import COUNTS, RATES, START, TIMES, assert_load, said, table


def after(seconds):
    return [START + timedelta(seconds=float(second)) for second in seconds]


def test_it_says_what_it_understood(read):
    assert read(table()).notes == (
        "Column: 'requests'",
        "Time zone: as written in the file",
        "Unit: a count of the requests in each row",
        "Step: 60 s",
        "Range: 2024-03-13 09:00 to 2024-03-13 09:40 UTC (40 min)",
        "Gaps: none",
    )


def test_it_says_when_the_step_hides_spikes(read):
    assert "Too coarse: steps of 5 min" in said(read(table(times=after(300 * np.arange(40)))))


def test_a_counter_is_read_through_its_reset(read, refusal):
    readings = np.r_[10**6, 10**6 + np.cumsum(COUNTS[:20]), np.cumsum(COUNTS[20:])]
    times = after(60 * np.arange(41))
    trace = read(table("time,http_requests_total", times=times, counts=readings))
    assert_load(trace)
    assert "Counter resets: 1" in said(trace)

    unmarked = table(times=times, counts=readings)
    assert "--unit counter" in refusal(unmarked)
    assert_load(read(unmarked, unit="counter"))


def test_counters_are_differenced_before_they_are_added(read):
    steady, restarted = 600 * np.arange(40), 600 * (np.arange(40) % 25 + 1)
    rows = [f"{t.timestamp():.0f},{a},{b}" for t, a, b in zip(TIMES, steady, restarted, strict=True)]
    assert_load(read("\n".join(["time,a_total,b_total", *rows]), column="*"), np.full(39, 20))


def test_missing_rows_are_gaps(read):
    trace = read(table(times=TIMES[:10] + TIMES[15:], counts=COUNTS[:10] + COUNTS[15:]))
    assert_load(trace, np.r_[RATES[:10], [np.nan] * 5, RATES[15:]])


def test_a_scrape_that_is_a_little_late_keeps_its_step(read):
    jitter = np.r_[0, np.random.default_rng(1).integers(-3, 4, 39)]
    assert_load(read(table(times=after(60 * np.arange(40) + jitter))))


@pytest.mark.parametrize("coarse_rows", [15, 60])
def test_counts_keep_their_rate_where_the_step_changes(read, coarse_rows):
    seconds = np.r_[300 * np.arange(coarse_rows), 300 * coarse_rows + 60 * np.arange(20)]
    trace = read(table(times=after(seconds), counts=[3000] * coarse_rows + [600] * 20))
    assert_load(trace, np.full(5 * coarse_rows + 20, 10))
    assert "Uneven steps" in said(trace)


def test_counts_over_uneven_intervals_give_the_true_rate(read):
    lengths = np.random.default_rng(2).integers(20, 100, 200)
    trace = read(table(times=after(np.cumsum(lengths) - lengths), counts=7 * lengths))
    np.testing.assert_allclose(trace.rates[:-3], 7)


def local_table(first, step, rows, newest_first=False):
    times = [(first + timedelta(seconds=step * n)).astimezone(ZoneInfo("Europe/Berlin")) for n in range(rows)]
    counts = np.random.default_rng(3).permutation(rows)
    order = -1 if newest_first else 1
    return table(
        row="{t:%Y-%m-%d %H:%M},{count}", times=times[::order], counts=counts[::order]
    ), counts / step


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("step", [60, 1800, 3600])
@pytest.mark.parametrize(
    "first", [datetime(2024, 3, 30, 22, tzinfo=UTC), datetime(2024, 10, 26, 22, tzinfo=UTC)]
)
def test_local_times_cross_daylight_saving(read, monkeypatch, first, step, newest_first):
    monkeypatch.setattr(source, "BLOCK", 700)
    content, rates = local_table(first, step, 6 * 3600 // step, newest_first)
    trace = read(content, timezone="europe/berlin")
    assert_load(trace, rates, first, step)
    assert trace.timezone == "Europe/Berlin"


def test_the_repeated_hour_needs_a_time_zone(refusal):
    content, _ = local_table(datetime(2024, 10, 26, 22, tzinfo=UTC), 60, 300)
    assert "--timezone" in refusal(content)
    assert "not a time zone" in refusal(content, timezone="Mars/Olympus")


def test_a_time_that_the_clocks_skipped_is_refused(refusal):
    content = "time,requests\n2024-03-31 01:30,1\n2024-03-31 02:30,2\n"
    assert "row 3" in refusal(content, timezone="Europe/Berlin")


def test_times_from_an_unknown_start_need_a_unit(read, refusal):
    rows = "".join(f"{n},{count}\n" for n, count in enumerate(COUNTS))
    assert "'minutes'" in refusal("time,requests\n" + rows)
    assert_load(read("minute,requests\n" + rows), start=datetime.fromtimestamp(0, UTC))
