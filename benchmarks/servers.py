"""The calls of the gateway and of the OpenEnv servers, over HTTP: `python -m benchmarks.servers`.

Each figure is the median call, with the server's peak memory.
"""

import statistics
from functools import partial

from benchmarks.desk import compare
from benchmarks.timing import high_water, stopwatch
from tests.gateway.support import Application, gateway_process

DESCRIBING = ("state", "tasks", "health", "metadata", "schema", "openapi.json")


def median(server, call, arguments):
    times = []
    for argument in arguments:
        with stopwatch() as cost:
            answer = call(argument)
        answer.raise_for_status()
        times.append(cost.wall)
    return f"{1000 * statistics.median(times):.1f} ms, {high_water(server):.0f} MB"


def gateway(desk, times):
    with gateway_process(desk) as server, Application(server.url) as client:
        client.offer("envelope/pool", cpu=10_000, max_cpu=10_000)
        client.put("/resources/tenant/shop", json={"envelope": "pool"}).raise_for_status()
        offer, usual = {"mode": "control", "tenant": "shop", "cpu": 1}, "100 requests"

        def put(number):
            return client.put(f"/resources/request/{number}", json=offer)

        yield "Gateway: offer a request", usual, median(server, put, range(100 * times))
        read = [client.read(f"request/{number}") for number in range(20)]
        for title, call in {
            "list everything": lambda number: client.get("/resources"),
            "read one": lambda number: client.get(f"/resources/request/{number}"),
            "write": lambda number: client.write(f"key-{number}", read[number], "admit"),
            "look a write up": lambda number: client.get(f"/operations/key-{number}"),
            "fence a write": lambda number: client.post(f"/operations/key-{number}/fence"),
            "remove one": lambda number: client.delete(f"/resources/request/{number}"),
        }.items():
            yield f"Gateway: {title}", usual, median(server, call, range(20))


def environments(desk, times):
    with desk.serve("--envs", "--no-worker") as server:
        post, get, load = server.api.post, server.api.get, {"rates": [100] * 1440 * times}
        for name, options, action, usual in (
            ("vitascale", {"task_id": "hard_day"}, {"action_type": "do_nothing"}, "10 steps"),
            ("k8s-autoscaler", load, {"action": 2}, "10 steps, a day's load"),
        ):
            top = f"/env/{name}"
            resets = median(server, partial(post, json=options), [f"{top}/reset"] * 5)
            yield f"`{top}/reset`", usual, resets
            steps = median(server, partial(post, json={"action": action}), [f"{top}/step"] * 10 * times)
            yield f"`{top}/step`", usual, steps
            yield (
                f"`{top}`, the other routes",
                usual,
                median(server, get, [f"{top}/{one}" for one in DESCRIBING]),
            )


if __name__ == "__main__":
    compare(gateway, environments)
