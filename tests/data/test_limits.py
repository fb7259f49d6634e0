import gzip
import io
import subprocess
import sys

import polars as pl
import pytest

from controlplane.adapters.tables.source import MAX_BYTES, MB
from tests.support.product import ROOT

HEADER = b"timestamp,requests\n"
LINE = b'::1 - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" 200 1\n'
PEAK = """
import re, sys
from pathlib import Path
from controlplane.adapters.traces import read_trace
from controlplane.contracts.errors import InputError
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        read_trace(path)
    except InputError as error:
        print(error)
# Not getrusage, whose peak starts at that of the parent process.
print(1024 * int(re.search(r"VmHWM:[^0-9]*([0-9]+)", Path("/proc/self/status").read_text())[1]))
"""


def bomb(head, unit, megabytes):
    return gzip.compress(head) + gzip.compress(unit * (4 * MB // len(unit))) * (megabytes // 4)


def many_rows():
    file = io.BytesIO()
    pl.select(timestamp=pl.repeat(1_700_000_000, 4_000_000), requests=1).write_parquet(file)
    return file.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_files_past_a_limit_are_refused_in_little_memory(tmp_path):
    files = [
        ("limit of 400 days", HEADER + b"1990-01-01T00:00:00Z,1\n2090-01-01T00:00:00Z,1\n"),
        ("limit of 400 days", LINE + LINE.replace(b"2015", b"2115")),
        ("limit of 16 GB", bomb(b"", LINE[:-1] + 200 * b"x" + b"\n", 40_000)),
        ("limit of 200,000,000 rows", bomb(b"seconds\n", b"1\n", 4000)),
        ("limit of 3,000,000", bomb(HEADER, b"1700000000,1\n", 400)),
        ("limit of 3,000,000", many_rows()),
        ("line is longer", bomb(b"", b"0", 4000)),
        ("rows are blank", bomb(HEADER + b"1700000000,1\n", b",\n", 100)),
        ("have no time in brackets", bomb(LINE, b"x\n", 100)),
        ("64 MB", bomb(b'{"resultType":', b"[", 4000)),
        ("cannot be read", b'{"resultType":' + b"[" * 100_000),
        ("the limit is 5,000", b"a," * 6000 + b"\n" + b"1," * 6000),
        ("past the limit of 1,000,000,000", HEADER + b"1700000000,1e300\n1700000060,1\n"),
    ]
    for number, (_, content) in enumerate(files):
        (tmp_path / f"{number:02}").write_bytes(content)
    done = subprocess.run(
        [sys.executable, "-c", PEAK, tmp_path], cwd=ROOT, capture_output=True, text=True, check=True
    )
    *messages, peak = done.stdout.splitlines()
    for (cause, _), message in zip(files, messages, strict=True):
        assert cause in message
    assert int(peak) < 1024 * MB


def test_a_file_that_is_too_large_is_not_read(tmp_path, product):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert "limit of 16 GB" in product.refusal("replay", tmp_path / "huge.csv")
