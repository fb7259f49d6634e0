"""Runs a group of measurements on a usual input and on ten times that.

A group is given a desk and `times`, which is 1 or 10. It yields each row's title, usual input and cost.
"""

import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from benchmarks.timing import command_cost, cost_so_far, print_heading, print_row, stopwatch
from controlplane.simulation.scenario_file import dump_scenario
from tests.support.product import Product
from tests.support.programs import listening, wait_for
from tests.support.traffic import write_traffic


class Desk(Product):
    """The product, with a folder for its inputs."""

    def __init__(self, folder, **variables):
        super().__init__(folder / "home", **variables)
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # an install has its bytecode
        self.folder, self.cost = folder, partial(command_cost, self)

    @contextmanager
    def started(self, *arguments, ready):
        """Yields the running command, with the `cost` of its getting ready."""
        with self.process(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            with stopwatch() as watch:
                wait_for(ready, arguments[0], timeout=300, every=0.02)
            process.cost = cost_so_far(process, watch.wall)
            yield process

    def scenario(self, scenario):
        (path := self.folder / "scenario.yaml").write_text(dump_scenario(scenario))
        return path


@contextmanager
def new_desk():
    """Its database is made beforehand, as it is for all but a user's first command."""
    with tempfile.TemporaryDirectory() as folder:
        desk = Desk(Path(folder))
        desk.run("journal")
        yield desk


def answers(port):
    url = f"http://127.0.0.1:{port}/healthz"
    return lambda: listening(port) and httpx.get(url, trust_env=False).is_success


def compare(*groups):
    with new_desk() as desk:  # so that no row pays for compiling
        desk.run("replay", write_traffic(desk.folder / "day.csv", 1))
        desk.run("simulate", "eight-roles")
    print_heading("Job", "Input", "At that size", "At ten times", texts=2)
    for group in groups:
        sizes = []
        for times in (1, 10):
            with new_desk() as desk:
                sizes.append(list(group(desk, times)))
        for usual, (*_, large) in zip(*sizes, strict=True):
            print_row(*usual, large)
