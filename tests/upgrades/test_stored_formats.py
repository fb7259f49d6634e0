"""What each release stored must open, whole. The fixtures are never rewritten."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.traffic import write_traffic
from tests.upgrades.record import counts

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/counts.json"))
VIEWS = ("", "agents/", "decisions/", "evidence/", "learning/", "comparison/", "comparison/trends/")
LOAD_RANKER = "from evaluation.ranking.promotion import *; load_ranker(find_ranker('ranker'))"


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def test_an_old_database_opens_with_its_records_models_and_open_write(embedded, release, tmp_path):
    (tmp_path / "backup").write_bytes(gzip.decompress((release / "database.backup.gz").read_bytes()))
    embedded.run("restore", tmp_path / "backup")
    assert counts(embedded) == json.loads((release / "counts.json").read_text())

    with embedded.serve("--no-worker") as server:
        server.api.get(server.login_link, follow_redirects=True)
        for (run,) in embedded.query("SELECT id FROM controlplane_run WHERE parent_id IS NULL"):
            for view in VIEWS:
                assert server.api.get(f"/{view}?run={run}").status_code == 200, (run, view)

    (write,) = embedded.json("journal")
    assert "resolved" in embedded.run("journal", "--resolve", write["operation_id"], "--note", "seen").stdout
    embedded.run("experiment", "verify", "kept")
    embedded.run("shell", "-c", LOAD_RANKER)
    later = write_traffic(tmp_path / "later.csv", 0.5)
    replay = embedded.json("replay", later, "--warmup", "10h", "--policy", "tuned", "--policy", "agent")
    assert [one["description"] for one in replay["outcomes"]] == ["A stored policy"] * 2


def test_an_old_snapshot_imports_whole(product, release):
    product.run("snapshot", "import", release / "runs.snapshot.gz")
    stored = json.loads((release / "counts.json").read_text())
    stored["evaluationrecord"] -= 1  # the registration, which belongs to no run
    assert counts(product) == stored
