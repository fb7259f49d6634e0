"""Wall time, CPU time and peak memory: of a command, a server's start or a block of code."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

MB = 2**20


@dataclass
class Cost:
    wall: float = 0.0
    cpu: float = 0.0
    megabytes: float = 0.0
    output: str = ""

    def __str__(self) -> str:
        """On a busy machine, BENCH_CPU=1 shows CPU time in place of wall time."""
        seconds = self.cpu if os.environ.get("BENCH_CPU") else self.wall
        return f"{seconds:.{2 if seconds < 1 else 1}f} s, {self.megabytes:.0f} MB"


def peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MB


@contextmanager
def stopwatch() -> Iterator[Cost]:
    """Fills in the cost when the block ends. Its memory is this process's peak so far."""
    cost, wall, cpu = Cost(), time.perf_counter(), time.process_time()
    yield cost
    cost.wall, cost.cpu = time.perf_counter() - wall, time.process_time() - cpu
    cost.megabytes = peak_megabytes()


def command_cost(product, *arguments: object) -> Cost:
    """A child's peak memory starts at its parent's, so a small process in between starts the command."""
    between = [sys.executable, __file__, *product.command(*arguments)]
    done = subprocess.run(between, env=product.env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, arguments))} failed: {done.stderr}")
    return Cost(*json.loads(done.stdout))


def cost_so_far(process: subprocess.Popen, wall: float) -> Cost:
    """Of a running process and its children. Pages that they share count once."""
    family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    cpu = sum(sum(one.cpu_times()[:2]) for one in family)
    return Cost(wall, cpu, sum(one.memory_full_info().pss for one in family) / MB)


def high_water(process: subprocess.Popen) -> float:
    """The most megabytes that a running process has held."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def print_heading(*titles: str, texts: int = 1) -> None:
    """The first `texts` columns hold words, and the others figures."""
    print()
    print_row(*titles)
    print("|---" * texts + "|--:" * (len(titles) - texts) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    with stopwatch() as whole:
        child = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    memory = peak_megabytes(resource.RUSAGE_CHILDREN)
    print(json.dumps([whole.wall, used.ru_utime + used.ru_stime, memory, child.stdout]))
    sys.exit(child.returncode)
