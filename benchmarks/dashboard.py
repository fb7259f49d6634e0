"""Views and list calls at ten thousand and a million decisions, a 90-day chart, and fifty open sockets.

The decisions are a real simulation's, with their proposals and journal entries, copied forward in time.
"""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from websockets.sync.client import connect

from controlplane.config.startup import open_database
from tests.support.product import Product

PATHS = """/ /service/?service=checkout /agents/ /decisions/ /decisions/?role=D /decisions/?service=checkout
/decisions/?show=actions /decisions/?show=troubled /decisions/?show=proposals&role=E&outcome=lost
/decisions/?before=5000&open=4999 /decisions/?since=2026-01-05T05:00Z&until=2026-01-05T06:00Z /evidence/
/evidence/?show=verified /learning/ /comparison/ /comparison/trends/ /comparison/objectives/
/comparison/responses/ /runs/ /metrics /api/v1/runs/ /api/v1/decisions/ /api/v1/decisions/?role=D
/api/v1/proposals/ /api/v1/proposals/?outcome=refused /api/v1/events/ /api/v1/journal/
/api/v1/journal/?unresolved=true /admin/controlplane/decision/""".split()  # noqa: SIM905


def grow(run, wanted):
    """Appends copies of the run's history until it has that many decisions."""
    from django.db import connection, transaction
    from django.db.models import Max

    from controlplane.models import Decision, Event, JournalEntry, Proposal

    connection.cursor().execute("PRAGMA cache_size=-500000")
    while (count := run.decisions.count()) < wanted:
        first, last = run.decisions.order_by("seq").first(), run.decisions.order_by("seq").last()
        cut = run.decisions.order_by("seq")[min(count, wanted - count) - 1]
        entries = run.decisions.filter(seq__lte=cut.seq).aggregate(newest=Max("entry"))["newest"] or 0
        shift = f"'+{(last.until - first.at).total_seconds() + 15:.0f} seconds'"
        moved = {name: f"datetime({name}, {shift})" for name in ("at", "until", "created_at", "updated_at")}
        moved |= {
            "seq": f"seq + {run.seq}",
            "decision_id": f"decision_id + {last.pk}",
            "entry_id": f"entry_id + {(newest_entry := run.journal.aggregate(newest=Max('pk'))['newest'])}",
            "operation_id": f"id + {newest_entry}",
            "ref": f"'p' || (id + {run.proposals.aggregate(newest=Max('pk'))['newest']})",
        }
        copies = {
            JournalEntry: (f"id <= {entries}", {"id": moved["operation_id"]}),
            Decision: (f"id <= {cut.pk}", {"id": f"id + {last.pk}"}),
            Proposal: (f"decision_id <= {cut.pk}", {"id": "NULL"}),
            Event: (f"seq <= {cut.seq}", {"id": "NULL"}),
        }
        with transaction.atomic():
            for model, (rows, ids) in copies.items():
                table, columns = model._meta.db_table, [field.column for field in model._meta.fields]
                values = ", ".join((moved | ids).get(column, f'"{column}"') for column in columns)
                names = ", ".join(f'"{column}"' for column in columns)
                connection.cursor().execute(
                    f"INSERT INTO {table} ({names}) SELECT {values} FROM {table} WHERE {rows}"
                )
        run.seq += cut.seq
        run.save(update_fields=["seq"])
    connection.close()


def measure(client, path, run):
    """The median of seven, in milliseconds of CPU time, then the number of queries and the size."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    url = path if "admin" in path else f"{path}{'&' if '?' in path else '?'}run={run.pk}"
    with CaptureQueriesContext(connection) as sent:
        answer = client.get(url)
    assert answer.status_code == 200, url
    queries, times = len(sent), []
    for _ in range(7):
        began = time.process_time()
        client.get(url)
        times.append(1000 * (time.process_time() - began))
    return statistics.median(times), queries, len(answer.content)


def views(most):
    open_database()
    from django.test import Client

    from controlplane.contracts.options import parse_options
    from controlplane.models import Run
    from controlplane.records.series import save_series
    from dashboard.accounts import first_account
    from workers.job import run_here

    client = Client(headers={"Host": "localhost"})
    client.force_login(first_account())
    run, figures = run_here(parse_options("simulate", {})), []
    for size in (10_000, most):
        grow(run, size)
        figures.append({path: measure(client, path, run) for path in PATHS})
    print(f"{'ms of CPU time (queries)':66}{10_000:>12,}{most:>12,}  ratio")
    for path in PATHS:
        (few, few_queries, _), (many, many_queries, _) = figures[0][path], figures[1][path]
        print(f"{path:66}{few:7.0f} ({few_queries:2}){many:7.0f} ({many_queries:2}){many / few:7.2f}")

    long = Run.objects.create(kind="replay", name="ninety days", source="synthetic", state="finished")
    times = 1_767_571_200 + 15.0 * np.arange(90 * 5760)
    load = np.random.default_rng(1).poisson(300 + 200 * np.sin(times / 13751)).astype(float)
    pods = np.ceil(load / 50)
    for policy in ("coordinated", "hpa", "hpa-tuned", "fixed"):
        columns = {"demand": load, "served": load, "capacity": 50 * pods, "replicas": pods, "ready": pods}
        save_series(long, policy, "shop", times, columns)
    took, _, size = measure(client, "/comparison/trends/", long)
    print(f"Trends of 90 days under four policies: {took:.0f} ms, {size / 1000:.0f} kB before compression")


def sockets(home):
    product = Product(home)
    with product.serve("--no-demo", "--no-worker") as server:
        headers = {"Authorization": server.api.headers["Authorization"]}
        times = {0: [], 50: []}
        for count in (0, 50) * 3:
            with ExitStack() as opened:
                for _ in range(count):
                    url = server.url.replace("http", "ws") + "/ws/"
                    opened.enter_context(connect(url, additional_headers=headers, proxy=None, max_queue=None))
                began = time.perf_counter()
                product.run("simulate", "eight-roles")
                times[count].append(time.perf_counter() - began)
    for count, taken in times.items():
        print(f"simulate eight-roles with {count} open sockets: {statistics.median(taken):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["views", "sockets"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(CLOUD_ORCHESTRATOR_HOME=folder, DATABASE_URL="", REDIS_URL="")
        if arguments.only != "sockets":
            views(arguments.decisions)
        if arguments.only != "views":
            sockets(Path(folder, "sockets"))
