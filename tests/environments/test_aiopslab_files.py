import json

import pytest

from controlplane.adapters.aiopslab import telemetry
from controlplane.adapters.aiopslab.exports import (
    METRIC_COLUMNS,
    SPAN_COLUMNS,
    no_rows,
    read_export,
    read_printed,
)
from controlplane.adapters.tables import Source
from controlplane.contracts.errors import InputError
from evaluation.environments.aiopslab.evidence import read_evidence

START = 1_767_571_200
POD = "node-1.cluster.local.geo-675d59944c-l29gl"
CPU, MEMORY = "container_cpu_usage_seconds_total", "container_memory_working_set_bytes"
SPANS = f"""trace_id,span_id,parent_span,service_name,operation_name,start_time,duration,has_error,response
t1,a,ROOT,frontend,HTTP GET /hotels,{START}000000,90000,True,500
t1,b,a,frontend,call search,{START}000100,80000,True,Unknown
t1,c,b,geo,Nearby,{START}000200,70000,True,Unknown
t2,a,ROOT,frontend,HTTP GET /hotels,{START - 1}000000,5000,False,200
"""


def export(folder, kpi, samples):
    path = folder / f"kpi_{kpi}.csv"
    rows = "".join(f"{START + second},{POD},{kpi},{value}\n" for second, value in samples)
    path.write_text(f"{','.join(METRIC_COLUMNS)}\n{rows}")
    return path


def usages(*paths):
    found = telemetry.snapshots(
        read_export([*map(Source, paths)], METRIC_COLUMNS), no_rows(SPAN_COLUMNS), "hotel"
    )
    return [snapshot.services["geo"].usage for snapshot in found]


def test_counters_become_rates_and_a_reset_or_a_long_gap_stays_unknown(tmp_path):
    samples = [(0, 100), (15, 103), (30, 1), (45, 7), (60, ""), (75, 10), (900, 500)]
    rates = [usage.cpu for usage in usages(export(tmp_path, CPU, samples))]
    assert rates == [None, 0.2, None, 0.4, 0.1, None]


def test_the_rows_of_a_pods_containers_are_not_counted_twice(tmp_path):
    samples = [(0, 10), (0, 9.9), (0, 0.1), (15, 0.1), (15, 13), (15, 12.9)]
    assert [(usage.demand, usage.memory) for usage in usages(export(tmp_path, CPU, samples))][1] == (
        0.2,
        None,
    )


def test_an_empty_table_has_no_snapshots(tmp_path):
    path = export(tmp_path, CPU, [])
    assert usages(path) == []
    with pytest.raises(InputError, match="no rows"):
        read_evidence([path])


def test_errors_are_traced_to_the_service_where_they_begin(tmp_path):
    (path := tmp_path / "spans.csv").write_text(SPANS)
    (found,) = read_evidence([path])
    assert [
        (one["service"], one["calls"], one["failed"], one["own_fault"], one["mean_cpu"])
        for one in found.body["services"]
    ] == [
        ("frontend", 2, 1, 0, None),
        ("geo", 1, 1, 1, None),
    ]
    first = next(
        telemetry.snapshots(no_rows(METRIC_COLUMNS), read_export([Source(path)], SPAN_COLUMNS), "hotel")
    )
    usage = first.services["frontend"].usage
    assert (usage.served_share, usage.latency, usage.demand) == (0.5, 0.09, None)


def test_a_file_saved_by_a_spreadsheet_reads_the_same(tmp_path):
    (clean := tmp_path / "clean.csv").write_text(SPANS)
    (saved := tmp_path / "saved.csv").write_text(
        "\ufeff" + SPANS.replace(",", ";").replace("True", "TRUE").replace("\n", "\r\n\r\n")
    )
    assert read_evidence([saved])[0].body == read_evidence([clean])[0].body


def test_a_printed_table_may_have_spaces_in_its_cells():
    text = (
        "trace_id span_id parent_span service_name   operation_name "
        "      start_time  duration  has_error response\n"
        "      t1       a        ROOT     frontend HTTP GET /hotels "
        "1767571200000000     90000       True      500"
    )
    assert read_printed(text, SPAN_COLUMNS).rows() == [
        ("t1", "a", "ROOT", "frontend", pytest.approx(START, abs=1e-3), 90000, True)
    ]
    assert read_printed("Empty DataFrame\nColumns: [trace_id]\nIndex: []", SPAN_COLUMNS).is_empty()


def test_import_keeps_a_folder_as_evidence(product, tmp_path):
    (folder := tmp_path / "export/container").mkdir(parents=True)
    seconds = range(0, 600, 15)
    export(folder, CPU, [(second, second / 4) for second in seconds])
    export(folder, MEMORY, [(second, 4e8 + 1e5 * second) for second in seconds])
    export(folder, "container_spec_memory_limit_bytes", [(second, 5e8) for second in seconds])
    session = {"session_id": "s", "problem_id": "noop-1", "results": {"Detection Accuracy": "Correct"}}
    (tmp_path / "export/s_1.json").write_text(json.dumps(session))

    result, measured = product.json("aiopslab", "import", tmp_path / "export")
    assert result["verdict"] == "solved"
    assert "memory grows" in measured["body"]["hypotheses"]["geo"]
    assert product.query("select distinct basis from controlplane_evaluationrecord") == [("imported",)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("result.json", '{"session_id": "s"}', "problem_id"),
        ("kpi.csv", "timestamp,value\n1767571200,1\n", "cmdb_id"),
        ("spans.csv", SPANS.replace("False", "perhaps"), "has_error"),
    ],
)
def test_it_names_what_is_wrong_with_a_file(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        read_evidence([tmp_path / name])
