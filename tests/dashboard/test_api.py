import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from controlplane.models import Run
from tests.dashboard import records

pytestmark = pytest.mark.django_db
JSON = "application/json"


def test_a_trace_is_uploaded_replayed_and_cancelled(operator):
    upload = {"file": SimpleUploadedFile("week.csv", records.trace_csv()), "unit": "count"}
    trace = operator.post("/api/v1/traces/", upload).json()
    assert any("Gaps" in note for note in trace["provenance"]["notes"])
    run = operator.post("/api/v1/runs/", {"kind": "replay", "options": {"trace": trace["id"]}}, JSON).json()
    assert (run["name"], run["state"], run["created_by"]) == ("week", "queued", "operator")
    assert operator.post(f"/api/v1/runs/{run['id']}/cancel/").json()["state"] == "cancelled"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"kind": "dance"}, "no kind of run"),
        ({"kind": "replay", "options": {"trace": 404}}, "no stored trace 404"),
        ({"kind": "simulate", "options": {"sead": 1}}, "sead"),
        ({"kind": "simulate", "options": {"yaml": "\0"}}, "null character"),
        ({"kind": "trial", "options": {"experiment": "e", "registration": "r", "seed": 1}}, "another run"),
        ("[" * 100_000, "32 levels"),
        ('{"kind":' + "[" * 5000 + "]" * 5000 + "}", "32 levels"),
        (" " * 3_000_000, "2 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_run_is_refused_with_its_cause(operator, body, cause):
    answer = operator.post("/api/v1/runs/", body, JSON)
    assert answer.status_code == 400 and cause in answer.json()["detail"]
    assert not Run.objects.exists()


def test_cursors_and_filters_give_each_row_once(viewer, runs):
    seen, url = [], f"/api/v1/decisions/?run={runs.simulation.pk}&role=E&after=20&limit=7"
    while url:
        page = viewer.get(url).json()
        seen, url = seen + [row["seq"] for row in page["results"]], page["next"]
    wanted = runs.simulation.decisions.filter(role="E", seq__gt=20).order_by("-seq")
    assert len(seen) > 14 and seen == [decision.seq for decision in wanted]


def test_a_gap_in_a_series_is_null(viewer, runs):
    names = viewer.get(f"/api/v1/runs/{runs.replay.pk}/series-names/").json()
    assert len(names) == 4
    series = viewer.get(f"/api/v1/runs/{runs.replay.pk}/series/", names[0]).json()
    assert series["demand"].count(None) == 4 * (records.GAP.stop - records.GAP.start)


def test_a_write_is_found_and_resolved_once(operator):
    records.unknown_write(records.live_run())
    (entry,) = operator.get("/api/v1/journal/?unresolved=true&live=true").json()["results"]
    path = f"/api/v1/journal/{entry['id']}/resolve/"
    assert operator.post(path, {"note": "It landed."}, JSON).json()["resolved_by"] == "operator"
    assert "already resolved" in operator.post(path, {"note": "Again."}, JSON).json()["detail"]


def test_writes_are_paused_and_resumed(operator):
    assert operator.post("/api/v1/pauses/", {"reason": "drill"}, JSON).json()["by"] == "operator"
    assert len(operator.get("/api/v1/pauses/?open=true").json()["results"]) == 1
    assert operator.post("/api/v1/pauses/resume/").json() == {"was_paused": True}
