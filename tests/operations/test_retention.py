from datetime import UTC, datetime, timedelta

import pytest

from controlplane.models import Decision, EvaluationRecord, JournalEntry, Run
from controlplane.records.retention import prune

NOW = datetime(2027, 1, 1, tzinfo=UTC)
OLD, CUT = NOW - timedelta(days=100), NOW - timedelta(days=90)
pytestmark = pytest.mark.django_db


def run(name, source="replay", ended=OLD, **fields):
    return Run.objects.create(kind="replay", name=name, source=source, finished_at=ended, **fields)


def write(run, seq, state, at):
    names = {"operation_id": f"{run.name}-{seq}", "resource": f"service/{run.name}-{seq}", "scope": "s"}
    entry = JournalEntry.objects.create(
        run=run,
        live=run.source == "live",
        state=state,
        operation={},
        steps=[],
        created_at=at,
        updated_at=at,
        **names,
    )
    Decision.objects.create(run=run, seq=seq, at=at, until=at, revision=1, entry=entry)


def test_old_runs_go_but_evidence_and_unresolved_writes_stay():
    write(run("old"), 1, "verified", OLD)
    write(run("replayed-yesterday", ended=NOW), 1, "verified", OLD)  # its traffic is old; the run is not
    experiment = run("experiment")
    EvaluationRecord.objects.create(kind="experiment", name="e", basis="modelled", run=experiment)
    write(run("arm", parent=experiment), 1, "verified", OLD)
    stuck = run("stuck", source="live")
    write(stuck, 1, "unknown", OLD)
    write(stuck, 2, "verified", OLD)
    going = run("going", source="live", ended=None)
    write(going, 1, "verified", OLD)
    write(going, 2, "verified", NOW)

    prune(CUT)

    kept = {"replayed-yesterday-1", "arm-1", "stuck-1", "going-2"}
    assert set(JournalEntry.objects.values_list("operation_id", flat=True)) == kept
    assert set(Decision.objects.values_list("entry__operation_id", flat=True)) == kept
    assert {one.name for one in Run.objects.all()} == {
        "replayed-yesterday",
        "experiment",
        "arm",
        "stuck",
        "going",
    }


def test_the_command_deletes_nothing_without_yes(product):
    product.run("simulate", "crash-loop")
    product.query("UPDATE controlplane_run SET finished_at = '2020-01-01 00:00:00'")
    assert product.json("prune", "--older-than", "90d")["counts"]["runs"] == 1
    assert product.query("SELECT count(*) FROM controlplane_run") == [(1,)]
    product.run("prune", "--older-than", "90d", "--yes")
    assert (
        product.query("SELECT id FROM controlplane_run UNION SELECT id FROM controlplane_journalentry") == []
    )
