from datetime import timedelta

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from controlplane.contracts.errors import InputError
from tests.data.files import START, assert_load, table
from tests.data.test_formats import COMBINED, REQUESTS, SERIES, log
from tests.data.test_saved_tables import SAME

FILES = [c.encode() if isinstance(c, str) else c for c in (SAME | SERIES | REQUESTS).values()]
TIMES = [
    "{iso}",
    "{unix}",
    "{unix}000",
    "{t:%d.%m.%Y %H:%M:%S}",
    "{t:%m/%d/%Y %I:%M:%S %p}",
    "{t:%d %b %Y %X}",
]


@given(
    counts=st.lists(st.integers(0, 10**8), min_size=2, max_size=50),
    step=st.sampled_from([1, 15, 60, 300, 3600]),
    time=st.sampled_from(TIMES),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    above=st.sampled_from(["", "\ufeff", "Report\n\n", "# exported, at noon\n"]),
    random=st.randoms(),
)
def test_no_way_of_saving_changes_the_load(read, counts, step, time, separator, line_end, above, random):
    times = [START + timedelta(seconds=step * n) for n in range(len(counts))]
    header, *rows = table(
        f"Timestamp{separator}REQUESTS", time + separator + "{count}", times, counts
    ).splitlines()
    rows += random.sample(rows, len(rows) // 3)
    random.shuffle(rows)
    assert_load(
        read(above + line_end.join([header, *rows]), unit="count"), np.array(counts) / step, step=step
    )


@given(st.lists(st.integers(0, 5000), max_size=80))
def test_a_log_loses_no_request(read, seconds):
    seconds = [*seconds, 0, 5000]
    trace = read(log(COMBINED, [START + timedelta(seconds=second) for second in seconds]))
    assert_load(trace, np.bincount(np.array(seconds) // 15) / 15, step=15)


@given(st.lists(st.tuples(st.integers(1, 400), st.floats(0, 1e5)), min_size=3, max_size=60))
def test_uneven_rates_stay_within_what_was_measured(read, rows):
    seconds, rates = np.cumsum([row[0] for row in rows]), [row[1] for row in rows]
    trace = read(table("time,rps", times=[START + timedelta(seconds=int(s)) for s in seconds], counts=rates))
    assert min(rates) - 1e-3 <= np.nanmin(trace.rates) <= np.nanmax(trace.rates) <= max(rates) + 1e-3


DAMAGE = st.binary(max_size=6) | st.sampled_from(
    [b'"', b",", b"\n", b"-", b"9" * 20, b"e400", b"*", b"^", b"\0"]
)


@settings(max_examples=400)
@given(st.sampled_from(FILES), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), DAMAGE), max_size=3))
def test_a_damaged_file_gives_a_sound_trace_or_one_line(read, content, edits):
    for place, cut, inserted in edits:
        at = int(place**2 * len(content))
        content = content[:at] + inserted + content[at + cut :]
    try:
        trace = read(content)
    except InputError as error:
        assert "\n" not in str(error) and len(str(error)) < 1000
    else:
        assert trace.step >= 1 and np.nanmin(trace.rates) >= 0 and not np.isinf(trace.rates).any()
