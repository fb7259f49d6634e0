import gzip
import io
import json
from contextlib import nullcontext

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from controlplane.contracts.errors import InputError
from controlplane.models import Artifact, EvaluationRecord, JournalEntry, Run
from controlplane.records.artifacts import load_trace, save_artifact
from controlplane.records.journal import unresolved_entries
from controlplane.records.snapshots import export_snapshot, import_snapshot, restore
from controlplane.records.snapshots import rows as shape
from tests.dashboard import records

pytestmark = pytest.mark.django_db


def lines(snapshot):
    return [json.loads(line) for line in gzip.decompress(snapshot).splitlines()]


def packed(rows):
    return gzip.compress("\n".join(map(json.dumps, rows)).encode(), 1)


def exported(*runs):
    file = io.BytesIO()
    export_snapshot(runs, file)
    return file.getvalue()


def changed(table, **fields):
    def damage(snapshot):
        rows = lines(snapshot)
        next(row for row in reversed(rows) if row.get("table") == table).update(fields)
        return packed(rows)

    return damage


def test_a_round_trip_keeps_every_record(snapshot, runs):
    def without_ids(file):
        local = ("id", "created_at", "origin", "basis", "options", "runs")
        kept = ({k: v for k, v in row.items() if k not in local and k[-3:] != "_id"} for row in lines(file))
        return sorted(json.dumps(row, sort_keys=True) for row in kept)

    assert without_ids(exported(*vars(runs).values())) == without_ids(snapshot)
    assert runs.experiment.children.count() == 3
    for decision in runs.simulation.decisions.filter(code="selected").select_related("entry"):
        assert decision.entry.summary == decision.action == decision.proposals.get(outcome="selected").summary


def test_an_imported_replay_names_its_own_copy_of_the_trace(snapshot, runs):
    again = import_snapshot(io.BytesIO(snapshot))[0]
    assert again.options["trace"] != runs.replay.options["trace"]
    assert load_trace(again.options["trace"]).digest == again.result["setup"]["trace_digest"]


def test_imported_records_cannot_act(administrator):
    run = records.live_run(holder="a-host-name")
    entry = records.unknown_write(run)
    EvaluationRecord.objects.create(kind="ledger", name="week", basis="measured", run=run)
    Artifact.objects.filter(pk=save_artifact("ranker", "best", b"{}", {}, run).pk).update(active=True)
    file = exported(run)
    assert b"a-host-name" not in gzip.decompress(file)

    (copy,) = import_snapshot(io.BytesIO(file))
    assert (copy.state, copy.imported, copy.evaluations.get().basis) == ("interrupted", True, "imported")
    assert (copy.artifacts.get().name, copy.artifacts.get().active) == ("best-imported-1", False)
    assert list(unresolved_entries()) == [entry] and JournalEntry.objects.count() == 2
    assert administrator.post(f"/api/v1/runs/{copy.pk}/repeat/").status_code == 400


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: b"", "not a Cloud Orchestrator snapshot"),
        (lambda file: b"timestamp,requests\n", "not a Cloud Orchestrator snapshot"),
        (lambda file: file[: len(file) // 2], "damaged"),
        (lambda file: file[:-6] + b"\0\0" + file[-4:], "damaged"),
        (lambda file: packed(lines(file)[:1]), "lacks the runs"),
        (lambda file: packed([*lines(file), lines(file)[-1]]), "repeated"),
        (changed(None, version=2), "format version 2"),
        (changed("proposal", decision_id=10**9), "damaged at proposal"),
        (changed("run", state="flying"), "damaged"),
        (changed("run", counts={"A": 3}), "damaged"),
        (changed("run", options={"a": json.loads("[" * 99 + "]" * 99)}), "nests more than 64"),
        (changed("artifact", digest="0"), "damaged at artifact"),
        (changed("serieschunk", columns=["a"] * 97), "damaged at series chunk"),
    ],
)
def test_a_bad_file_is_refused_and_leaves_nothing(snapshot, damage, cause):
    with pytest.raises(InputError, match=cause):
        import_snapshot(io.BytesIO(damage(snapshot)))
    assert not any(model.objects.exists() for model in shape.TABLES)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LINE_BYTES", "MAX_ROWS"])
def test_an_oversized_file_is_refused(snapshot, monkeypatch, limit):
    monkeypatch.setattr(shape, limit, 100)
    with pytest.raises(InputError, match="too large"):
        import_snapshot(io.BytesIO(snapshot))


def test_a_long_import_waits_for_running_jobs_only_on_sqlite(snapshot, monkeypatch):
    monkeypatch.setattr(restore, "MAX_ROWS_WHILE_BUSY", 100)
    records.live_run()
    refused = (
        pytest.raises(InputError, match="would stall") if connection.vendor == "sqlite" else nullcontext()
    )
    with refused:
        assert import_snapshot(io.BytesIO(snapshot))


def test_the_api_exports_and_imports_a_comparison_in_its_order(operator, runs):
    file = operator.get("/api/v1/snapshots/export/", {"run": [runs.simulation.pk, runs.replay.pk]}).getvalue()
    imported = operator.post("/api/v1/snapshots/", {"file": SimpleUploadedFile("two.gz", file)}).json()
    assert [run["kind"] for run in imported] == ["simulate", "replay"]
    count = Run.objects.count()
    page = operator.post("/runs/import/", {"file": SimpleUploadedFile("cut.gz", file[:-9])}, follow=True)
    assert "The snapshot is damaged" in page.text and Run.objects.count() == count


def test_the_command_imports_exports_and_overwrites_nothing(product, snapshot, tmp_path):
    (given := tmp_path / "given.gz").write_bytes(snapshot)
    first = product.json("snapshot", "import", given)["runs"][0]
    assert "exists" in product.refusal("snapshot", "export", first["id"], "-o", given)
    product.run("snapshot", "export", first["id"], "-o", tmp_path / "one.gz")
    assert lines((tmp_path / "one.gz").read_bytes())[1]["name"] == first["name"]
    assert given.read_bytes() == snapshot
