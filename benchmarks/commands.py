"""Every command as a user runs it, on a usual input and on ten times that.

python -m benchmarks.commands [GROUP]...

Those that need a cluster are in `benchmarks.live`.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from benchmarks import inputs
from benchmarks.desk import Desk, answers, compare
from benchmarks.simulated_day import busy_cluster
from benchmarks.timing import print_heading, print_row
from controlplane.commands import cli
from controlplane.contracts.durations import HOUR, MINUTE
from controlplane.simulation.scenario_file import load_scenario
from tests.data.planted import UNTIL, Planted
from tests.support.programs import free_port
from tests.support.prometheus import running_prometheus
from tests.support.traffic import write_traffic


def every_command(group=cli, path=()):
    yield path
    if isinstance(group, click.Group):
        context = click.Context(group)
        for name in group.list_commands(context):
            yield from every_command(group.get_command(context, name), (*path, name))


def fixed(folder):
    """What has no size."""
    desk = Desk(folder, NUMBA_CACHE_DIR=str(folder / "compiled"))
    desk.env.pop("ENV_URL", None)  # so that `inference` plays in its own process
    hour, helps = write_traffic(folder / "hour.csv", 1 / 24), list(every_command())
    slowest = max((desk.cost(*path, "--help") for path in helps), key=lambda cost: cost.wall)
    yield f"The slowest `--help`, of {len(helps)}", slowest
    yield "The first `replay` after an install, of one hour", desk.cost("replay", hour)
    yield "`replay` of one hour", desk.cost("replay", hour)
    yield "`simulate eight-roles`", desk.cost("simulate", "eight-roles")
    yield "`inference`, three tracks, the rule alone", desk.cost("inference", "--agent", "rule")
    with desk.serve("--no-worker") as server:
        short = {"kind": "simulate", "options": {"scenario": "quiet-night", "duration": "10m"}}
        run = server.api.post("/api/v1/runs/", json=short).raise_for_status().json()["id"]
    finished = f"select id from controlplane_run where id = {run} and state = 'finished'"
    with desk.started("worker", ready=lambda: desk.query(finished)) as worker:
        yield "`worker`, until it has finished a waiting run", worker.cost


def replays(desk, times):
    trace = write_traffic(desk.folder / "trace.csv", 7 + 7 * times)
    file, copy = desk.folder / "file", desk.folder / "copy"
    yield "`replay`, four policies, saved", "7 scored days", desk.cost("replay", trace)
    alone = desk.cost("replay", trace, "--policy", "coordinated", "--no-save")
    yield "`replay --policy coordinated --no-save`", "7 scored days", alone
    yield "`snapshot export`", "That run", desk.cost("snapshot", "export", 1, "--output", file)
    yield "`snapshot import`", "That run", desk.cost("snapshot", "import", file)
    yield "`backup`", "Both runs", desk.cost("backup", copy)
    yield "`restore`", "Both runs", Desk(desk.folder / "restored").cost("restore", copy)
    for line in ("journal --all --run 1", "token", "pause", "resume"):
        yield f"`{line}`", "Both runs", desk.cost(*line.split())
    port = free_port()
    with desk.started("serve", "--port", port, ready=answers(port)) as server:
        yield "`serve`, until it answers", "Both runs", server.cost
    desk.query("update controlplane_run set finished_at = '2000-01-01'")
    yield "`prune`", "Both runs", desk.cost("prune", "--older-than", "1d")
    yield "`prune --yes`", "Both runs", desk.cost("prune", "--older-than", "1d", "--yes")


def prometheus(desk, times):
    planted = [Planted("long", 48 * times), *(Planted(f"web{number}", 6) for number in range(3 * times - 1))]
    history = (series for workload in planted for series in workload.series())
    with running_prometheus(desk.folder / "prometheus", history) as url:
        replay = partial(desk.cost, "replay", "--prometheus", url, "--until", UNTIL, "--since")
        days, query = f"{2 * times}d", 'sum(rate(http_requests_total{pod=~"long.*"}[2m]))'
        yield "`replay --prometheus --query`", "2 days", replay(days, "--query", query)
        yield "`replay --prometheus --workload`", "2 days", replay(days, "--workload", "shop/long")
        yield "`replay --prometheus --namespace`", "3 workloads, 6 hours", replay("6h", "--namespace", "shop")


def simulations(desk, times):
    wide = desk.cost("simulate", desk.scenario(busy_cluster(20 * times, HOUR)))
    yield "`simulate`, one hour", "20 services", wide
    long = desk.cost("simulate", desk.scenario(busy_cluster(10, 3 * HOUR * times)))
    yield "`simulate`, 10 services", "3 hours", long
    tasks = inputs.write_batch_tasks(desk.folder / "batch_task.csv", 100_000 * times)
    batch = desk.folder / "batch.yaml"
    imported = desk.cost("import-scenario", tasks, batch, "--jobs", 100 * times)
    yield "`import-scenario`", "100 jobs of 25,000", imported
    yield "`simulate`, that scenario", "100 jobs", desk.cost("simulate", batch)
    yield "`aiopslab play`", "1 seed", desk.cost("aiopslab", "play", "--seeds", times)
    metrics = inputs.write_pod_metrics(desk.folder / "kpi_cpu.csv", 50_000 * times)
    yield "`aiopslab import`", "50,000 rows", desk.cost("aiopslab", "import", metrics)


def learning(desk, times):
    trace = write_traffic(desk.folder / "trace.csv", 2 + times)
    yield "`tune --trials 4`", "1 scored day", desk.cost("tune", trace, "--warmup", "2d", "--trials", 4)
    yield "`train`", "2,000 steps", desk.cost("train", "--steps", 2000 * times)
    crowded = ("--scenario", desk.scenario(replace(load_scenario("full-nodes"), duration=18 * MINUTE)))
    trained = desk.cost("ranker", "train", "first", *crowded, "--rounds", times, "--tries", 8)
    yield "`ranker train`", "1 round of 8 tries", trained
    tried = desk.cost("experiment", "run", "trial", *crowded, "--ranker", "first", "--seeds", 5 * times)
    yield "`experiment run`", "5 pairs of 18 minutes", tried
    for line in ("experiment list", "experiment show trial", "experiment verify trial"):
        yield f"`{line.removesuffix(' trial')}`", "That experiment", desk.cost(*line.split())
    promoted = desk.cost("ranker", "promote", "first", "--experiment", "trial")
    yield "`ranker promote`", "That experiment", promoted
    for line in ("ranker list", "ranker rollback"):
        yield f"`{line}`", "That ranker", desk.cost(*line.split())
    roles = desk.cost("experiment", "roles", "--role", "E", *crowded, "--seeds", 3 * times)
    yield "`experiment roles`, one role", "3 pairs of 18 minutes", roles


def ledgers(desk, times):
    ledger, rows = desk.folder / "ledger.csv", 1_000_000 * times
    good = inputs.write_ledger(ledger, rows)
    cost = desk.cost("evaluate", ledger, "--latency-slo", "500ms", "--json")
    result = json.loads(cost.output)
    assert (result["offered"], result["good"]) == (rows, good)
    yield "`evaluate`", "1 million rows", cost
    assessment = inputs.write_assessment(desk.folder / "audit.json", 1000 * times)
    yield "`experiment import`", "1,000 findings", desk.cost("experiment", "import", assessment)

    trace, port = write_traffic(desk.folder / "trace.csv", 1), free_port()
    load, url = ("--duration", "2m", "--speed", 60, "--peak", 50 * times), f"http://127.0.0.1:{port}/healthz"
    usual, kept = "50 requests a second for 2 s", ("--folder", desk.folder)
    with desk.started("gateway", "--port", port, ready=answers(port)):
        yield "`load`", usual, desk.cost("load", trace, url, *load, "--ledger", desk.folder / "load.csv")
        plan = ("--trace", trace, *load, "--latency-slo", "500ms", "--seeds", 1, "--capacity", "One process")
        yield "`experiment register`", usual, desk.cost("experiment", "register", "live", *plan)
        for arm in ("baseline", "candidate"):
            played = desk.cost("experiment", "play", "live", url, "--arm", arm, "--seed", 1, *kept)
        yield "`experiment play`", usual, played
    yield "`experiment conclude`", "Both ledgers", desk.cost("experiment", "conclude", "live", *kept)


GROUPS = {group.__name__: group for group in (replays, prometheus, simulations, learning, ledgers)}


def main(names):
    if "fixed" in names:
        print_heading("Command", "Time and memory")
        with tempfile.TemporaryDirectory() as folder:
            for row in fixed(Path(folder)):
                print_row(*row)
    if groups := [GROUPS[name] for name in names if name != "fixed"]:
        compare(*groups)


if __name__ == "__main__":
    main(sys.argv[1:] or ["fixed", *GROUPS])
