import gzip
import io
import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from controlplane.adapters.traces import read_trace
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import TraceHints
from tests.data.files import COUNTS, RATES, START, TIMES, assert_load, iso, said

SECONDS = [0, 1, 1, 14, 15, 47, 46, 59.5]
ARRIVALS = [START + timedelta(seconds=second) for second in SECONDS]
ARRIVAL_RATES = np.array([4, 1, 0, 3]) / 15


def prometheus(*series, **envelope):
    result = [
        {"metric": labels, "values": [[t.timestamp(), str(v)] for t, v in zip(TIMES, values, strict=True)]}
        for labels, values in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}} | envelope)


def cloudwatch(*pages, status="Complete"):
    results = [
        {
            "Id": "m1",
            "Label": "RequestCount",
            "Timestamps": [t.isoformat() for t in TIMES[page]][::-1],
            "Values": [float(count) for count in COUNTS[page]][::-1],
            "StatusCode": status,
        }
        for page in pages
    ]
    return json.dumps({"MetricDataResults": results, "Messages": []}, indent=4)


def parquet():
    file = io.BytesIO()
    pl.DataFrame({"Time": TIMES, "tags": [[1]] * len(TIMES), "requests": COUNTS}).write_parquet(file)
    return file.getvalue()


def log(line, arrivals=ARRIVALS):
    return "".join(line.format(t=t) + "\n" for t in arrivals).encode()


COMBINED = (
    '::1 - - [{t:%d/%b/%Y:%H:%M:%S %z}] "GET /?at=[01/Jan/1999:00:00:00 +0000] HTTP/1.1" 200 5 "-" "a, b"'
)
SERIES = {
    "Prometheus": prometheus(({"job": "api"}, RATES)).encode(),
    "CloudWatch": cloudwatch(slice(20, None), slice(20)).encode(),
    "Parquet": parquet(),
}
REQUESTS = {
    "combined log": log(COMBINED),
    "log with any bytes": log(COMBINED).replace(b"a, b", b"\xff\xfe"),
    "log behind syslog": log('nginx[7]: ::1 - [::1] - - [{t:%d/%b/%Y:%H:%M:%S %z}] "POST / HTTP/2.0" 201 0'),
    "log with ISO times": log('[{t:%Y-%m-%dT%H:%M:%S.%f}Z] "GET / HTTP/1.1" 200'),
    "Azure LLM": b"TIMESTAMP,ContextTokens,GeneratedTokens\n" + log("{t:%Y-%m-%d %H:%M:%S.%f}0,4808,10"),
    "names in capitals": b"TIMESTAMP,CONTEXTTOKENS\n" + log("{t:%Y-%m-%d %H:%M:%S.%f},4808"),
    "log from a web page": log(COMBINED).replace(b" +", "\u00a0+".encode(), 1),
    "paths and statuses": b"time,path,status,bytes\n" + log("{t:%Y-%m-%d %H:%M:%S},/cart,200,512"),
    "bare times": log("{t:%Y-%m-%dT%H:%M:%S.%f}Z"),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("content", SERIES.values(), ids=SERIES)
def test_it_reads_an_export(read, content, pack):
    assert_load(read(pack(content)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("content", REQUESTS.values(), ids=REQUESTS)
def test_it_counts_single_requests(read, content, pack):
    assert_load(read(pack(content)), ARRIVAL_RATES, step=15)


def test_it_reports_progress(tmp_path):
    (tmp_path / "access.log.gz").write_bytes(gzip.compress(log(COMBINED)))
    shares = []
    assert read_trace(tmp_path / "access.log.gz", progress=shares.append).name == "access"
    assert shares == sorted(shares) and shares[-1] == 1


def test_unreadable_log_lines_are_counted_and_too_many_refused(read, refusal):
    assert "1 of 9 lines" in said(read(log(COMBINED) + b"cut sho"))
    assert "20 of 28 lines" in refusal(log(COMBINED) + b"[error] oops\n" * 20)


def test_prometheus_files_are_told_apart(read, refusal):
    two = prometheus(({"code": "200"}, RATES), ({"code": "500"}, RATES))
    assert "--series" in refusal(two)
    assert_load(read(two, series="500"))
    assert_load(read(two, series="*"), 2 * RATES)
    assert "Partial: Prometheus warned 'store down'" in said(
        read(prometheus(({}, RATES), warnings=["store down"]))
    )
    assert "empty" in refusal(prometheus())
    assert "NaN" in refusal(prometheus(({}, ["NaN"] * 40)))
    assert "too many" in refusal('{"status":"error","errorType":"execution","error":"too many"}')
    assert "no request load" in refusal(prometheus(({"__name__": "node_memory_bytes"}, RATES)))
    assert "cannot be read" in refusal(two[:-9])
    assert "not from Prometheus" in refusal(json.dumps([{"time": iso(START)}]))


def test_cloudwatch_files_are_told_apart(read, refusal):
    assert "Partial" in said(read(cloudwatch(slice(None), status="PartialData")))
    assert "Forbidden" in refusal(cloudwatch(slice(None), status="Forbidden"))
    assert "empty" in refusal(cloudwatch(slice(0)))


def test_minutes_keep_their_number_under_thousands_marks(read):
    content = "HashFunction;998;999;1.000;1.001\nab;60;120;180;240\n"
    assert read(content).rates.tolist() == [1, 2, 3, 4]


def test_it_reads_the_azure_functions_layout(read, refusal):
    header = "HashOwner,HashApp,HashFunction,Trigger," + ",".join(str(n + 1) for n in range(40))
    content = "\n".join(
        [header, *(f"o,a,{name},http," + ",".join(map(str, COUNTS)) for name in ("ab12", "cd34"))]
    )
    assert "--series" in refusal(content)
    np.testing.assert_allclose(read(content, series="cd").rates, RATES)
    np.testing.assert_allclose(read(content, series="*").rates, 2 * RATES)


@pytest.mark.parametrize(
    ("name", "hints", "requests"),
    [
        ("apache-combined-access.log", {}, 1800),
        ("azure-llm-2023-code.csv", {}, 8819),
        ("azure-functions-2019-invocations.csv", {"series": "c13acdc7"}, 1150),
    ],
)
def test_it_counts_every_request_of_a_real_file(shared, name, hints, requests):
    trace = read_trace(shared / "formats" / name, TraceHints(**hints))
    assert trace.rates.sum() * trace.step == pytest.approx(requests)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("alibaba-2018-batch_task.csv", "Alibaba 2018 batch tasks"),
        ("alibaba-2018-machine_usage.csv", "Alibaba 2018 machine usage"),
        ("google-2011-task_events.csv", "Google 2011 task events"),
        ("google-2011-task_usage.csv", "Google 2011 task usage"),
        ("cloudwatch-get-metric-data.json", "only one data point"),
        ("grafana-formatted-bom-units.csv", "no request load"),
        ("grafana-raw-epoch-ms.csv", "no request load"),
        ("grafana-tab-dayfirst.csv", "no request load"),
    ],
)
def test_it_says_why_a_real_file_is_no_load(shared, name, cause):
    with pytest.raises(InputError, match=cause):
        read_trace(shared / "formats" / name)
