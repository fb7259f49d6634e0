"""Views and list calls at ten thousand and a million decisions, and a simulation with fifty open sockets.

The decisions are a real simulation's, with their proposals and journal entries, copied forward in time.
"""

import argparse
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

from websockets.sync.client import connect
lazy from django.db import connection, transaction
lazy from django.db.models import Max
lazy from django.test.utils import CaptureQueriesContext

from benchmarks.addresses import LISTS_OF_A_RUN, OF_A_RUN
from benchmarks.pages import call_cost, open_site
from benchmarks.timing import command_cost, print_heading, print_row
from tests.support.product import Product
lazy from controlplane.models import Decision, Event, JournalEntry, Proposal, Run

ADDRESSES = [*OF_A_RUN, *LISTS_OF_A_RUN, "/runs/", "/metrics", "/admin/controlplane/decision/"]


def grow(run, wanted):
    """Appends copies of the run's history until it has that many decisions."""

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


def measure(client, address):
    """Milliseconds of CPU time, the number of queries, and the size in kB."""
    with CaptureQueriesContext(connection) as sent:
        size = len(client.get(address).content) / 1000
    queries = len(sent)
    return 1000 * call_cost(client, address).cpu, queries, size


def views(product, most):
    client = open_site(product)
    run, sizes = Run.objects.get(pk=product.json("simulate", "eight-roles")["run"]), []
    addresses = [one.format(run=run.pk, service="checkout") for one in ADDRESSES]
    for size in (10_000, most):
        grow(run, size)
        sizes.append([measure(client, address) for address in addresses])
    print_heading("Address", "10,000 decisions", f"{most:,} decisions", "Ratio")
    for address, few, many in zip(addresses, *sizes, strict=True):
        cells = ("{:.0f} ms, {} queries, {:.0f} kB".format(*figures) for figures in (few, many))
        print_row(address, *cells, f"{many[0] / few[0]:.2f}")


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
                times[count].append(command_cost(product, "simulate", "eight-roles").wall)
    for count, taken in times.items():
        print(f"simulate eight-roles with {count} open sockets: {statistics.median(taken):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["views", "sockets"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only != "sockets":
            views(Product(Path(folder, "views")), arguments.decisions)
        if arguments.only != "views":
            sockets(Path(folder, "sockets"))
