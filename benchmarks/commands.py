"""Commands as a user runs them, on a usual input and on ten times that: `python -m benchmarks.commands`."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.product import Product
from tests.support.traffic import write_traffic


def measure(product: Product, *arguments: object) -> str:
    began = time.perf_counter()
    process = subprocess.Popen(product.command(*arguments), env=product.env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return f"{time.perf_counter() - began:6.2f} s {usage.ru_maxrss / 1024:5.0f} MB"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        product = Product(folder / "home", NUMBA_CACHE_DIR=str(folder / "compiled"))
        print(f"{'--help':<58}", measure(product, "--help"))
        hour = write_traffic(folder / "hour.csv", 1 / 24)
        print(
            f"{'the first replay ever: an hour, migrating and compiling':<58}",
            measure(product, "replay", hour),
        )
        print(f"{'replay, an hour':<58}", measure(product, "replay", hour))
        for run, scored in ((3, 7), (5, 70)):
            trace = write_traffic(folder / f"{scored}.csv", 7 + scored)
            print(f"A week of history and {scored} scored days")
            for label, *arguments in (
                ("replay, four policies, saved", "replay", trace),
                (
                    "replay --policy coordinated --no-save",
                    "replay",
                    trace,
                    "--policy",
                    "coordinated",
                    "--no-save",
                ),
                ("snapshot export", "snapshot", "export", run, "--output", folder / f"{run}.snapshot"),
                ("snapshot import", "snapshot", "import", folder / f"{run}.snapshot"),
                ("journal --all", "journal", "--all", "--run", run),
                ("backup", "backup", folder / f"{run}.backup"),
                ("prune, counting", "prune", "--older-than", "1d"),
            ):
                print(f"  {label:<56}", measure(product, *arguments), flush=True)


if __name__ == "__main__":
    main()
