"""The commands that work on a cluster, at 100 and 1,000 Deployments: `python -m benchmarks.live`."""

import json
import time

import numpy as np

from benchmarks.cluster import calm_cluster
from benchmarks.desk import answers, compare
from benchmarks.timing import cost_so_far, high_water, stopwatch
from controlplane.contracts.durations import DAY, HOUR
from tests.cluster.rig import ACTUATOR
from tests.support.programs import free_port, wait_for
from tests.support.prometheus import running_prometheus, samples

# Prometheus stores each Deployment's size, and works out a daily wave around it for every step.
REQUESTS = "last_over_time(size[1d]) * scalar(2 + sin(vector(time() / 13751)))"


def sizes(shop, names):
    times = int(time.time()) - HOUR - np.arange(30)[::-1] * DAY // 2
    for number, name in enumerate(names):
        labels = {"namespace": shop.name, "deployment": name}
        yield samples("size", labels, times, np.full(len(times), 5 + number % 20))


def is_in_training(model):
    """It has its history and has studied some hours of it, so it has a network of its own."""
    known, accuracy = model["provenance"], model.get("accuracy")
    return bool(accuracy and accuracy["samples"] > 120 and known["end"] - known["start"] > 13 * DAY)


def live(desk, times):
    count, usual = 100 * times, "100 Deployments"

    def all_measured():
        return desk.query("select count(*) from controlplane_servicestatus where demand > 0") == [(count,)]

    def all_learnt():
        [(report,)] = desk.query("select prediction from controlplane_run")
        return sum(map(is_in_training, json.loads(report or "{}").get("models", ()))) == count

    with (
        calm_cluster(count) as (shop, names),
        running_prometheus(desk.folder / "prometheus", sizes(shop, names)) as url,
    ):
        actuator = ("--kubeconfig", shop.lab.cluster.kubeconfig(ACTUATOR), "--namespace", shop.name)
        signals = ("--prometheus", url, "--requests-query", REQUESTS)
        with desk.started("control", *actuator, *signals, "--apply", ready=all_measured) as control:
            yield "`control`, until all are measured", usual, control.cost
            wait_for(all_learnt, "every history", timeout=900, every=1)
            yield "`control`, with a fortnight of history each", usual, working(control)
        administrator = ("--kubeconfig", shop.lab.cluster.kubeconfig(), "--namespace", shop.name)
        for command in ("adopt", "release"):
            yield f"`{command} --yes`", usual, desk.cost(command, names[0], *administrator, "--yes")
        port = free_port()
        with desk.started("gateway", *administrator, "--port", port, ready=answers(port)) as gateway:
            yield "`gateway`, until it answers", usual, gateway.cost


def working(process):
    """Its share of a core over ten seconds, and the most memory since its start."""
    before = cost_so_far(process, 0)
    with stopwatch() as watch:
        time.sleep(10)
    share = (cost_so_far(process, 0).cpu - before.cpu) / watch.wall
    return f"{share:.0%} of a core, {high_water(process):.0f} MB"


if __name__ == "__main__":
    compare(live)
