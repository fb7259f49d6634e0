"""Saved answers of rate() and increase(), which differ by the length of the range."""

import httpx
import numpy as np
import pytest

from tests.data.files import COUNTS, assert_load, said, table
from tests.support.prometheus import running_prometheus, samples

IN_FIVE_MINUTES = [5 * count for count in COUNTS]


@pytest.mark.parametrize("cell", ["{count}", "{count} req/s", "{count} reqs"])
@pytest.mark.parametrize(
    "name",
    [
        'sum(increase(http_requests_total{path=""/a[1h]""}[5m]))',
        "SUM BY (job) (INCREASE(hits_total[5m0s]))",
        "increase(a_total[300s]) + increase(b_total[5m:15s])",
        "job:http_requests:increase5m",
    ],
)
def test_an_increase_is_divided_by_its_range(read, name, cell):
    trace = read(table(f'Time,"{name}"', "{unix}000," + cell, counts=IN_FIVE_MINUTES))
    assert_load(trace)
    assert "divided by 300" in said(trace)


def test_a_given_unit_outranks_the_query(read):
    assert_load(read(table("Time,increase(hits_total[5m])"), unit="count"))


@pytest.mark.parametrize("span", ["$__interval", "${__rate_interval}", "0s"])
def test_an_increase_over_an_unknown_range_is_refused(refusal, span):
    assert "increase() whose range" in refusal(
        table(f"Time,increase(hits_total[{span}])", "{iso},{count} rps")
    )


def test_an_increase_is_not_added_to_a_rate(refusal):
    content = table("Time,increase(a_total[5m]),rate(b_total[5m])", "{iso},{count},{rate}")
    assert "different units" in refusal(content, column="*")


def test_real_answers_are_told_apart_by_their_values(read, refusal, tmp_path):
    times = np.arange(1_700_000_000, 1_700_014_400, 15)
    random = np.random.default_rng(0)
    history = [
        samples(name, {"pod": pod}, times, np.cumsum(random.poisson(15 * rate, len(times))))
        for name, rate in (("busy_total", 400), ("quiet_total", 0.2))
        for pod in "ab"
    ]
    with running_prometheus(tmp_path / "prometheus", history) as url:

        def saved(query):
            asked = {"query": query, "start": times[0] + 3600, "end": times[-1], "step": 60}
            return httpx.get(f"{url}/api/v1/query_range", params=asked, trust_env=False).text

        for name, rate in (("busy_total", 800), ("quiet_total", 0.4)):
            for span in ("30s", "1m", "5m", "1h"):
                assert read(saved(f"sum(rate({name}[{span}]))")).rates.mean() == pytest.approx(rate, rel=0.1)
                assert "look like those of increase()" in refusal(saved(f"sum(increase({name}[{span}]))"))
        minutes = read(saved("sum(increase(busy_total[1m]))"), unit="per-minute")
        assert minutes.rates.mean() == pytest.approx(800, rel=0.01)
