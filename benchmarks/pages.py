"""Every page and API call, on usual records and on ten times as many: `python -m benchmarks.pages [--all]`.

A row shows its group's slowest address and its most memory; `--all` lists each address too.
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import parse_qsl

from playwright.sync_api import sync_playwright
lazy from django.test import Client

from benchmarks.addresses import DRAWN, GROUPS
from benchmarks.simulated_day import busy_cluster
from benchmarks.timing import MB, Cost, print_heading, print_row, stopwatch
from controlplane.config.startup import open_database
from controlplane.contracts.durations import MINUTE
from controlplane.simulation.scenario_file import dump_scenario
from tests.support.product import Product
from tests.support.programs import require
from tests.support.traffic import write_traffic
lazy from controlplane.models import EvaluationRecord, Event, JournalEntry, Pause, Run
lazy from dashboard.accounts import first_account

ALL_DRAWN = "[...document.querySelectorAll('figure.chart')].every((one) => one.querySelector('.main-svg'))"


def open_site(product):
    """Makes this process serve that product's records. Returns an administrator's client."""
    os.environ.update(product.env, DATABASE_URL="", REDIS_URL="")
    open_database()

    client = Client(headers={"Host": "localhost"})
    client.force_login(first_account())
    return client


def call(client, address, files=None):
    path, is_post, body = address.partition(" ")
    if not is_post:
        answer = client.get(path)
    elif body.startswith("@"):
        with files[body[1:]].open("rb") as file:
            answer = client.post(path, {"file": file})
    else:
        as_json = {"content_type": "application/json"} if path.startswith("/api/") else {}
        answer = client.post(path, dict(parse_qsl(body)), **as_json)
    assert answer.status_code < 400, (address, answer.content[:300])
    return answer.getvalue()


def call_cost(client, address, files=None, before=lambda: None):
    """The median of up to five calls, in CPU time. One more call traces its memory, which slows it."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        before()
        with stopwatch() as cost:
            call(client, address, files)
        times.append(cost.cpu)
    before()
    tracemalloc.start()
    call(client, address, files)
    memory = tracemalloc.get_traced_memory()[1] / MB
    tracemalloc.stop()
    return Cost(*[statistics.median(times)] * 2, memory)


def store_runs(product, folder, times):
    """A replay, a simulation, and copies of the replay's own row. Returns the names that addresses use."""
    trace, scenario = write_traffic(folder / "shop.csv", 7 + 9 * times), folder / "wide.yaml"
    scenario.write_text(dump_scenario(busy_cluster(100 * times, 15 * MINUTE)))
    long, wide = product.json("replay", trace)["run"], product.json("simulate", scenario)["run"]
    product.run("snapshot", "export", wide, "--output", folder / "wide.gz")
    row = Run.objects.filter(pk=long).values()[0] | {"id": None}
    copies = Run.objects.bulk_create(Run(**row) for _ in range(100 * times))
    EvaluationRecord.objects.bulk_create(EvaluationRecord(run=one, basis="modelled") for one in copies)
    Pause.objects.create(by="kim")
    Event.objects.create(run=copies[-1], seq=1, at=row["created_at"], kind="fault")
    several = "&".join(f"run={pk}" for pk in (long, *(one.pk for one in copies[: 5 * times - 1])))
    names = {"long": long, "wide": wide, "several": several, "unknown": 1}
    files = {"trace": trace, "snapshot": folder / "wide.gz"}
    return names | {"long_service": "shop", "wide_service": "service-1"}, files


def drawing_costs(product, names):
    """From asking for a page until its last chart is drawn. The first finds the browser's cache empty."""
    with product.serve("--no-worker") as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=require("chromium")).new_page(base_url=server.url)
        page.request.get(server.login_link)
        devtools = page.context.new_cdp_session(page)

        def drawn(address):
            with stopwatch() as cost:
                assert page.goto(address.format(**names)).ok, address
                page.wait_for_function(f"() => {ALL_DRAWN}")
            cost.megabytes = devtools.send("Runtime.getHeapUsage")["usedSize"] / MB
            return cost

        return {group: list(map(drawn, addresses)) for group, addresses in DRAWN.items()}


def costs_at(times):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        client = open_site(product := Product(folder / "home"))

        def reset():
            entry = JournalEntry.objects.filter(pk=names["unknown"])
            entry.update(
                live=True, state="unknown", step_count=1, steps=[entry[0].steps[0] | {"state": "unknown"}]
            )
            client.force_login(first_account())

        names, files = store_runs(product, folder, times)
        return drawing_costs(product, names) | {
            group: [call_cost(client, one.format(**names), files, reset) for one in addresses]
            for group, addresses in GROUPS.items()
        }


def shown(costs):
    return f"{1000 * max(one.wall for one in costs):,.0f} ms, {max(one.megabytes for one in costs):.1f} MB"


def main():
    # Django keeps one database for a process's life.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as apart:
        sizes = [apart.submit(costs_at, times).result() for times in (1, 10)]
    print_heading("Addresses", "Records", "At that size", "At ten times", texts=2)
    for group, addresses in (GROUPS | DRAWN).items():
        (title, usual), costs = group, [size[group] for size in sizes]
        print_row(f"{title} ({len(addresses)})", usual, *map(shown, costs))
        for address, *both in zip(addresses, *costs, strict=True) if "--all" in sys.argv else ():
            print_row("", address, *(shown([cost]) for cost in both))


if __name__ == "__main__":
    main()
