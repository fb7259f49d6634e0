import asyncio
import json
import signal
import subprocess

import numpy as np
import pytest
from aiohttp import web

from controlplane.adapters.load import Schedule, Target
from controlplane.contracts.errors import InputError
from controlplane.contracts.experiments import Playback
from controlplane.contracts.trace import Trace
from evaluation.experiments.playing import LedgerFile, play, rates_to_play, target_of
from tests.evaluation.support import evaluate, serving, write
from tests.support.programs import wait_for

FORTY = Schedule([200.0], 0.2, seed=1, even=True)


def played(path, handler, timeout=60.0):
    with serving(handler) as url:
        play(LedgerFile(path, FORTY), Target(url), timeout, lambda share: None)
    return evaluate(path)


async def never(request):
    await asyncio.Event().wait()


def test_requests_leave_on_time_while_none_has_been_answered(tmp_path):
    arrived, all_here = [], asyncio.Event()

    async def answer_together(request):
        arrived.append(request)
        if len(arrived) == 40:
            all_here.set()
        await all_here.wait()
        return web.Response()

    report = played(tmp_path / "l.csv", answer_together)
    assert (report.statuses, report.sealed) == ({"200": 40}, True)
    assert report.end - report.start == pytest.approx(39 / 200, abs=1e-4)


def test_every_failure_is_recorded_and_nothing_is_sent_twice(tmp_path):
    arrived = []

    async def misbehave(request):
        arrived.append(request.path)
        kind = len(arrived) % 4
        if kind == 0:
            request.transport.abort()
        return web.Response(status=(200, 200, 429, 302)[kind], headers={"Location": "/elsewhere"})

    report = played(tmp_path / "l.csv", misbehave)
    assert report.statuses == {"200": 10, "429": 10, "302": 10, "error": 10}
    assert arrived == ["/"] * 40


def test_a_request_with_no_answer_is_unfinished(tmp_path):
    report = played(tmp_path / "l.csv", never, timeout=0.05)
    assert (report.offered, report.unfinished, report.good_share) == (40, 40, 0)


@pytest.mark.parametrize("edit", [lambda text: text.replace("timeout", "200", 1), lambda text: text[:-60]])
def test_an_altered_ledger_is_detected(tmp_path, edit):
    path = tmp_path / "l.csv"
    played(path, never, timeout=0.05)
    path.write_text(edit(path.read_text()))
    with pytest.raises(InputError, match="has been altered"):
        evaluate(path)


def test_the_ledger_of_a_killed_run_gives_no_share(tmp_path):
    ledger = LedgerFile(tmp_path / "l.csv", FORTY)
    ledger.record(1, 1.7e9, 1.7e9 + 0.1, "200")
    report = evaluate(ledger.path)
    ledger.close(0.0)
    assert (report.good, report.good_share, report.sealed) == (1, None, False)


def test_a_ledger_is_never_overwritten(tmp_path):
    path = write(tmp_path / "l.csv", "precious")
    with pytest.raises(InputError, match="never overwritten"):
        LedgerFile(path, FORTY)
    assert path.read_text() == "precious\n"


@pytest.mark.parametrize("even", [False, True])
def test_a_schedule_follows_its_rates_and_its_seed(even):
    schedule = Schedule([1000.0, 0.0, 3000.0], 2.0, 7, even)
    times = list(schedule)
    assert times == sorted(times) == list(schedule) != list(Schedule(schedule.rates, 2.0, 8, even))
    assert len(times) == schedule.planned
    assert np.histogram(times, [0, 2, 4, 6])[0] == pytest.approx([2000, 0, 6000], rel=0.06)


def test_a_high_rate_has_to_be_asked_for():
    trace = Trace("t", 0, 60, np.array([9000.0, 500, np.nan, 1000, 9000]))
    with pytest.raises(InputError, match="--peak"):
        rates_to_play(trace, Playback())
    assert rates_to_play(trace, Playback(skip="1m", duration="3m", speed=30, peak=10)) == ((5, 0, 10), 2)


@pytest.mark.parametrize("url", ["localhost:80", "file:///tmp/x", "http://", "http://127.0.0.1:99999/"])
def test_only_an_http_address_is_a_target(url):
    with pytest.raises(InputError, match="URL"):
        target_of(url)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_command_records_what_was_in_flight(product, tmp_path, stop):
    trace = write(
        tmp_path / "t.csv", "timestamp,requests", "2024-01-01T00:00Z,1200", "2024-01-01T00:01Z,1200"
    )
    ledger, arrived = tmp_path / "l.csv", []

    async def hang(request):
        arrived.append(request.headers["X-Key"])
        await never(request)

    with serving(hang) as url:
        arguments = (
            "load",
            trace,
            url,
            "--ledger",
            ledger,
            "--timeout",
            "5m",
            "--header",
            "X-Key: k",
            "--json",
        )
        with product.process(*arguments, stdout=subprocess.PIPE) as process:
            wait_for(lambda: len(arrived) >= 3)
            process.send_signal(stop)
            result = json.loads(process.communicate()[0])
    report = evaluate(ledger)
    assert (process.returncode, set(arrived)) == (1, {"k"})
    assert report.unfinished == report.offered == result["offered"] >= len(arrived)
    assert "It stopped after" in report.doubts[0]
