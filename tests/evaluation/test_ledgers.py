import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controlplane.contracts.errors import InputError
from evaluation.evaluator.statuses import Fate, fate_of
from tests.evaluation.support import HEADER, evaluate, write

DAY = "2024-01-31T10:00:"
ROWS = [
    f"1,shop,{DAY}00Z,{DAY}00.100Z,200",
    f"2,shop,{DAY}01Z,{DAY}01.500Z,ok",  # exactly at the objective
    f"3,shop,{DAY}02Z,{DAY}02.501Z,200",
    f"4,shop,{DAY}03Z,{DAY}03.200Z,204",
    f"5,media,{DAY}04Z,{DAY}04.001Z,429",
    f"6,media,{DAY}05Z,{DAY}05.001Z,500",
    f"7,media,{DAY}06Z,,200",
    f"8,media,{DAY}10Z,{DAY}10.300Z,200",
]


@pytest.fixture
def ledger(tmp_path):
    return write(tmp_path / "ledger.csv", HEADER, *ROWS)


def test_rejected_failed_and_unfinished_requests_count_against_the_result(ledger):
    report = evaluate(ledger)
    counts = report.offered, report.good, report.late, report.rejected, report.failed, report.unfinished
    assert counts == (8, 4, 1, 1, 1, 1)
    assert report.good_share == 0.5
    assert [(one.tenant, one.good_share) for one in report.tenants] == [("media", 0.25), ("shop", 0.75)]
    assert report.fairness == pytest.approx(0.8)


def test_a_quick_refusal_does_not_improve_latency(ledger):
    report = evaluate(ledger)
    assert (report.latency.p50, report.latency.p95) == (0.5, None)
    assert (report.answered_latency.p50, report.answered_latency.p99) == (0.3, 0.501)


def test_a_deadline_is_met_only_by_a_good_answer_in_time(tmp_path):
    rows = ["1,a,0,5,ok,5", "2,a,0,6,ok,5", "3,a,0,1,rejected,5", "4,a,0,,,5", "5,a,0,1,ok,"]
    report = evaluate(write(tmp_path / "l.csv", f"{HEADER},deadline", *rows))
    assert (report.deadlines, report.on_time_share) == (4, 0.25)


def test_an_empty_ledger_gives_no_share(tmp_path):
    report = evaluate(write(tmp_path / "l.csv", HEADER))
    assert (report.offered, report.good_share, report.latency.p50) == (0, None, None)
    assert report.doubts


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(",", ";").encode(),
        lambda text: f"Load test\n\n{text.title().replace('Shop', 'shop')}\n\n".encode("utf-8-sig"),
        lambda text: (
            text.replace("2024-01-31T", "31/01/2024 ").replace("Z", "").replace("\n", "\r\n").encode()
        ),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_ledger_as_people_save_it_gives_the_same_result(ledger, saved):
    clean = evaluate(ledger)
    ledger.write_bytes(saved(ledger.read_text()))
    report = evaluate(ledger)
    assert (report.good, report.offered, report.latency) == (clean.good, clean.offered, clean.latency)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (ROWS[0], "row 10: request '1' is already in row 2"),
        (f"9,shop,{DAY}09Z,{DAY}08Z,200", "row 10: the request finished before"),
        (f"9,shop,,{DAY}08Z,200", "no offered_at"),
        (f",shop,{DAY}08Z,{DAY}08Z,200", "no request_id"),
    ],
)
def test_a_row_that_would_bend_the_result_is_refused(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(write(tmp_path / "l.csv", HEADER, *ROWS, row))


def test_a_tenant_is_one_however_it_is_typed(tmp_path):
    rows = (f"{n},{name},0,0.1,200" for n, name in enumerate(["CAFÉ", "café", "cafe\u0301", "café.", "café"]))
    report = evaluate(write(tmp_path / "l.csv", HEADER, *rows))
    assert [(one.tenant, one.offered) for one in report.tenants] == [("café", 5)]


def test_two_tenants_may_number_their_requests_alike(tmp_path):
    assert evaluate(write(tmp_path / "l.csv", HEADER, "1,a,0,0.1,200", "1,b,0,0.1,200")).good == 2


@pytest.mark.parametrize(
    ("status", "fate"),
    [
        *(
            (word, Fate.ANSWERED)
            for word in ("200", "200.0", "2,00E+02", "ok.", "201 Created", "HTTP 200", "OK", "Succeeded")
        ),
        *((word, Fate.REJECTED) for word in ("429", "503", "Rejected", "rate_limited", "load_shed")),
        *((word, Fate.FAILED) for word in ("500", "302", "404", "2000", "0", "ERROR", "not-sent")),
        *((word, Fate.UNFINISHED) for word in ("", "timeout", "in-flight", "unfinished")),
        ("not ok", None),
    ],
)
def test_statuses(status, fate):
    assert fate_of(status) is fate


def test_an_unknown_word_for_success_is_asked_about(tmp_path):
    path = write(tmp_path / "l.csv", HEADER, "1,a,0,0.1,fine", "2,a,0,0.1,error")
    with pytest.raises(InputError, match="--good-status"):
        evaluate(path)
    assert evaluate(path, good_statuses=["Fine"]).good == 1


@given(st.lists(st.tuples(st.none() | st.integers(0, 1000), st.sampled_from(["200", "429", "500", ""]))))
def test_the_count_agrees_with_a_plain_one(tmp_path_factory, requests):
    rows = [
        f"{n},t{n % 3},{1_700_000_000_000 + n},{'' if ms is None else 1_700_000_000_000 + n + ms},{status}"
        for n, (ms, status) in enumerate(requests)
    ]
    report = evaluate(write(tmp_path_factory.mktemp("ledger") / "l.csv", HEADER, *rows))
    assert report.good == sum(ms is not None and ms <= 500 and status == "200" for ms, status in requests)
    assert report.good + report.late + report.rejected + report.failed + report.unfinished == len(requests)


def test_provider_outcomes_are_cut_to_the_time_of_the_requests(ledger, tmp_path):
    records = write(
        tmp_path / "a.csv",
        "start,end,pod,allocated_cpu,used_cpu,cost",
        f"2024-01-31T09:59:50Z,{DAY}10Z,a,360,180,8",
        f"{DAY}05Z,{DAY}15Z,b,720,0,2",
    )
    provider = evaluate(ledger, records).provider
    assert (provider.allocated_core_hours, provider.used_core_hours, provider.cost) == pytest.approx(
        (2, 0.5, 5)
    )
    assert provider.energy_kwh is None


def test_missing_accounting_is_unavailable_and_never_zero(ledger, tmp_path):
    header = "start,end,allocated_cpu,energy_kwh"
    blank = write(tmp_path / "a.csv", header, f"{DAY}00Z,{DAY}05Z,360,1", f"{DAY}05Z,{DAY}10Z,360,")
    provider = evaluate(ledger, blank, cpu_price=3).provider
    assert (provider.cost, provider.energy_kwh) == (pytest.approx(3), None)
    gap = write(tmp_path / "b.csv", header, f"{DAY}00Z,{DAY}03Z,1,1", f"{DAY}07Z,{DAY}10Z,1,1")
    report = evaluate(ledger, gap)
    assert report.provider.allocated_core_hours is None
    assert "leave out 4 s" in report.doubts[0]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["0,10,1", "5,15,1"], "overlaps"),
        (["0,10,-1"], "negative"),
        (["10,0,1"], "in that order"),
        ([], "no acc"),
    ],
)
def test_unsound_accounting_is_refused(ledger, tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(ledger, write(tmp_path / "a.csv", "start,end,allocated_cpu", *rows))


def test_the_command_reports_and_keeps_a_measured_record(product, ledger):
    result = product.json("evaluate", ledger, "--latency-slo", "500ms")
    assert (result["offered"], result["good"], result["good_share"]) == (8, 4, 0.5)
    assert product.query("select kind, basis from controlplane_evaluationrecord") == [("ledger", "measured")]
    assert "unit" in product.refusal("evaluate", ledger, "--latency-slo", "500")
