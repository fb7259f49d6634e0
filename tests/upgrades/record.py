"""Stores a database and a snapshot in today's formats: `python -m tests.upgrades.record NAME`."""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from tests.support.product import Product
from tests.support.traffic import write_traffic

TABLES = (
    "run",
    "decision",
    "proposal",
    "event",
    "journalentry",
    "servicestatus",
    "serieschunk",
    "artifact",
    "evaluationrecord",
)
OPEN_WRITE = (
    "UPDATE controlplane_journalentry SET live = 1, scope = 'https://cluster.example/*', state = 'unknown'"
)


def counts(product):
    return {table: product.query(f"SELECT count(*) FROM controlplane_{table}")[0][0] for table in TABLES}


def record(folder, scratch):
    product = Product(scratch / "home", embedded=True, LOGNAME="operator")
    trace = write_traffic(scratch / "shop.csv", 0.25)
    product.run("replay", trace, "--pod-rps", 20)
    product.run("simulate", "crash-loop")
    product.run("tune", trace, "--pod-rps", 20, "--trials", 2, "--save-as", "tuned")
    product.run("train", "--steps", 1000, "--save-as", "agent")
    product.run("ranker", "train", "ranker", "--rounds", 1, "--tries", 4)
    product.run("experiment", "run", "kept", "--scenario", "crash-loop", "--seeds", 2)
    product.query("UPDATE controlplane_run SET holder = ''")
    runs = [
        run for (run,) in product.query("SELECT id FROM controlplane_run WHERE parent_id IS NULL ORDER BY id")
    ]
    product.run("snapshot", "export", *runs, "--output", folder / "runs.snapshot.gz")
    steps = "steps = json_set(json_remove(steps, '$[2]'), '$[1].state', 'unknown'), step_count = 2"
    product.query(f"{OPEN_WRITE}, {steps} WHERE id = 1")
    product.run("backup", scratch / "backup")
    (folder / "database.backup.gz").write_bytes(gzip.compress((scratch / "backup").read_bytes(), mtime=0))
    (folder / "counts.json").write_text(json.dumps(counts(product), indent=2) + "\n")


if __name__ == "__main__":
    release = Path(__file__).parent / sys.argv[1]
    release.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        record(release, Path(scratch))
