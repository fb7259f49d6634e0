"""Stores both kinds of database and a snapshot in today's formats: `python -m tests.upgrades.record NAME`."""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from tests.support.product import product_on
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
# By engine: the backup, and the rows that it held.
FILES = {
    "sqlite": ("database.backup.gz", "counts.json"),
    "postgresql": ("postgresql.backup.gz", "postgresql-counts.json"),
}


def counts(product):
    return {table: product.query(f"SELECT count(*) FROM controlplane_{table}")[0][0] for table in TABLES}


def fill(product):
    trace = write_traffic(product.home.parent / "shop.csv", 0.25)
    product.run("replay", trace, "--pod-rps", 20)
    product.run("simulate", "crash-loop")
    product.run("tune", trace, "--pod-rps", 20, "--trials", 2, "--save-as", "tuned")
    product.run("train", "--steps", 1000, "--save-as", "agent")
    product.run("ranker", "train", "ranker", "--rounds", 1, "--tries", 4)
    product.run("experiment", "run", "kept", "--scenario", "crash-loop", "--seeds", 2)
    product.query("UPDATE controlplane_run SET holder = ''")


def leave_a_write_open(product):
    [(steps,)] = product.query("SELECT CAST(steps AS text) FROM controlplane_journalentry WHERE id = 1")
    intent, reply, *_ = json.loads(steps)
    steps = json.dumps([intent, reply | {"state": "unknown"}])
    product.query(
        "UPDATE controlplane_journalentry SET live = true, scope = 'https://cluster.example/*', "
        f"step_count = 2, state = 'unknown', steps = '{steps}' WHERE id = 1"
    )


def record(folder, engine):
    with tempfile.TemporaryDirectory() as scratch, product_on(engine, Path(scratch, "home")) as product:
        product.env["LOGNAME"] = "operator"
        fill(product)
        if engine == "sqlite":
            runs = product.query("SELECT id FROM controlplane_run WHERE parent_id IS NULL ORDER BY id")
            product.run("snapshot", "export", *(run for (run,) in runs), "-o", folder / "runs.snapshot.gz")
        leave_a_write_open(product)
        product.run("backup", copy := Path(scratch, "backup"))
        backup, rows = FILES[engine]
        (folder / backup).write_bytes(gzip.compress(copy.read_bytes(), mtime=0))
        (folder / rows).write_text(json.dumps(counts(product), indent=2) + "\n")


if __name__ == "__main__":
    release = Path(__file__).parent / sys.argv[1]
    release.mkdir()
    for engine in FILES:
        record(release, engine)
