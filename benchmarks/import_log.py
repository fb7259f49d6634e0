"""Time and memory to import an access log: python -m benchmarks.import_log [MEGABYTES | LOG]"""

import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.timing import stopwatch
from controlplane.adapters.traces import read_trace
from controlplane.commands._shared import progress_bar
from controlplane.contracts.durations import DAY

START, DAYS = 1_709_251_200, 14
LINE = (
    '203.0.113.{n} - - [{{0}}] "GET /products/{n}/reviews?page=2 HTTP/1.1" 200 5{n} "https://shop.example/" '
    '"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/122.0 Safari/537.36"\n'
)


def write_log(path: Path, megabytes: int) -> int:
    """A fortnight with a daily wave. Returns the number of requests."""
    lines = [LINE.format(n=100 + n) for n in range(100)]
    mean = megabytes * 2**20 / len(lines[0].format("x" * 26)) / (DAYS * DAY)
    wave = 1 + 0.6 * np.sin(2 * np.pi * np.arange(DAYS * DAY) / DAY)
    counts = np.random.default_rng(0).poisson(mean * wave)
    with path.open("w") as file:
        for second in np.flatnonzero(counts).tolist():
            stamp = datetime.fromtimestamp(START + second, UTC).strftime("%d/%b/%Y:%H:%M:%S +0000")
            file.write(lines[second % 100].format(stamp) * int(counts[second]))
    return int(counts.sum())


def main() -> None:
    argument = sys.argv[1] if len(sys.argv) > 1 else "1024"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "access.log") if argument.isdigit() else Path(argument)
        written = write_log(path, int(argument)) if argument.isdigit() else None
        with stopwatch() as cost, progress_bar() as show:
            trace = read_trace(path, progress=lambda share: show(share, "Reading"))
        megabytes = path.stat().st_size / 2**20
    counted = round(float(np.nansum(trace.rates)) * trace.step)
    if written not in (None, counted):
        raise SystemExit(f"{written:,} requests were written, but {counted:,} were counted")
    print(f"{megabytes:,.0f} MB, {counted:,} requests: {cost}")


if __name__ == "__main__":
    main()
