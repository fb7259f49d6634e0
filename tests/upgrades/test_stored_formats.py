"""What each release stored must open, whole. The fixtures are never rewritten."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.product import product_on
from tests.support.traffic import write_traffic
from tests.upgrades.record import FILES, counts

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/counts.json"))
VIEWS = ("", "agents/", "decisions/", "evidence/", "learning/", "comparison/", "comparison/trends/")
LOAD_RANKER = "from evaluation.ranking.promotion import *; load_ranker(find_ranker('ranker'))"


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(params=FILES)
def restored(request, release, tmp_path):
    backup, rows = FILES[request.param]
    (tmp_path / "backup").write_bytes(gzip.decompress((release / backup).read_bytes()))
    with product_on(request.param, tmp_path / "home") as product:
        product.run("restore", tmp_path / "backup")
        assert counts(product) == json.loads((release / rows).read_text())
        yield product


def test_an_old_database_opens_with_its_records_models_and_open_write(restored, tmp_path):
    with restored.serve("--no-worker") as server:
        server.api.get(server.login_link, follow_redirects=True)
        for (run,) in restored.query("SELECT id FROM controlplane_run WHERE parent_id IS NULL"):
            for view in VIEWS:
                assert server.api.get(f"/{view}?run={run}").status_code == 200, (run, view)

    (write,) = restored.json("journal")
    assert "resolved" in restored.run("journal", "--resolve", write["operation_id"], "--note", "seen").stdout
    restored.run("experiment", "verify", "kept")
    restored.run("shell", "-c", LOAD_RANKER)
    later = write_traffic(tmp_path / "later.csv", 0.5)
    replay = restored.json("replay", later, "--warmup", "10h", "--policy", "tuned", "--policy", "agent")
    assert [one["description"] for one in replay["outcomes"]] == ["A stored policy"] * 2


def test_an_old_snapshot_imports_whole(product, release):
    product.run("snapshot", "import", release / "runs.snapshot.gz")
    stored = json.loads((release / "counts.json").read_text())
    stored["evaluationrecord"] -= 1  # the registration, which belongs to no run
    assert counts(product) == stored
