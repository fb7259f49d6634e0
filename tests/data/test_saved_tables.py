import gzip
from datetime import timedelta, timezone

import numpy as np
import pytest

from controlplane.adapters.tables import source
from tests.data.files import COUNTS, RATES, START, TIMES, assert_load, iso, said, table

CLEAN = table()
LINES = CLEAN.splitlines(keepends=True)
SERIALS = "".join(f"{t.timestamp() / 86400 + 25569:.10f},{c}\n" for t, c in zip(TIMES, COUNTS, strict=True))
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quoted": table('"timestamp","requests"', '"{iso}","{count}"'),
    "capitals": table("TIMESTAMP , Requests"),
    "columns reversed": table("requests,timestamp", "{count},{iso}"),
    "other columns": table("timestamp,errors,requests,remarks,", "{iso},3,{count},checked,"),
    "unnamed index": table(",timestamp,requests", "{count},{iso},{count}"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "Excel flavour": "\ufeffsep=,\r\n" + CLEAN.replace("\n", "\r\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Load of the shop, March\n\n" + CLEAN,
    "export details": "# Source: shop\nDate,2024-03-14\nRows,40\nStep,60\n" + CLEAN,
    "group names": "Details,Values\n" + CLEAN,
    "units row": "".join([LINES[0], ",-\n", *LINES[1:]]),
    "blank rows": "".join([*LINES[:3], "\n   \n,\n", *LINES[3:], "\n,\n"]),
    "totals row": CLEAN + f"Total,{sum(COUNTS)}\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "two exports joined": "".join([*LINES[:25], LINES[0], *LINES[20:]]),
    "newest first": table(times=TIMES[::-1], counts=COUNTS[::-1]),
    "thousands commas": table(row='{iso},"{count:,}"'),
    "thousands points": table("timestamp;requests", "{iso};{count:,}").replace(",", "."),
    "thousands spaces": table(row="{iso},{count:_}").replace("_", "\u00a0"),
    "decimal commas": table("time;rps", "{iso};{rate}").replace(".", ","),
    "full-width digits": CLEAN.replace("0", "\uff10"),
    "exponents": table(row="{iso},{count:E}"),
    "day first": table(row="{t:%d/%m/%Y %H:%M},{count}"),
    "month first": table(row="{t.month}/{t.day}/{t:%y %I:%M %p},{count}"),
    "dotted dates": table(row="{t:%d.%m.%Y %H:%M:%S},{count}"),
    "month names": table(row="{t:%d %b %Y %H:%M},{count}"),
    "Kibana dates": table(row='"{t:%B %d, %Y @ %H:%M:%S}.000",{count}'),
    "compact dates": table(row="{t:%Y%m%d%H%M},{count}"),
    "date and time apart": table("Date,Time,Requests", "{t:%Y/%m/%d},{t:%H:%M},{count}"),
    "offsets": table(
        row="{t:%Y-%m-%d %H:%M:%S%z},{count}",
        times=[t.astimezone(timezone(timedelta(hours=5.5))) for t in TIMES],
    ),
    "Unix seconds": table(row="{unix},{count}"),
    "Unix nanoseconds": table(row="{unix}000000000,{count}"),
    "spreadsheet serials": LINES[0] + SERIALS,
    "Grafana units": table('"Time","api"', "{unix}000,{thousands:.6f}K req/s"),
    "Grafana spaced units": table('"Time","api"', "{unix}000,{thousands:.6f} Kreq/s"),
    "Grafana per minute": table('"Time","api"', "{unix}000,{count} req/min"),
    "Grafana query name": table(
        'Time,"sum(rate(http_requests_total{job=""disk""}[1m]))"', "{unix}000,{rate}"
    ),
    "one series among resources": table("Time,cpu,p99 latency,rps", "{iso},0.5,12,{rate}"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_it_reads_the_same_load(read, content):
    assert_load(read(content))


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_it_reads_the_same_load_across_block_boundaries(read, content, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 400)
    assert_load(read(content))


EARLY = [time - timedelta(days=11) for time in TIMES]  # 2 March
SETTLED = {
    "day or month": (
        table(row="{t:%d/%m/%Y %H:%M},{count}", times=EARLY),
        "--day-first",
        {"day_first": True},
    ),
    "month or day": (
        table(row="{t:%m/%d/%Y %H:%M},{count}", times=EARLY),
        "--month-first",
        {"month_first": True},
    ),
    "unit": (table("time,value", times=EARLY), "--unit", {"unit": "count"}),
    "no header": (table("", times=EARLY), "--unit", {"unit": "count"}),
    "fractions of requests": (
        table("Time,Requests", "{iso},{rate}", EARLY),
        "--unit",
        {"unit": "per-second"},
    ),
    "which column": (table("Time,api,web", "{iso},{rate} rps,1 rps", EARLY), "--column", {"column": "API"}),
    "which time": (
        table("a,b,requests", "{iso},2024-01-01 00:00,{count}", EARLY),
        "--time-column",
        {"time_column": "a"},
    ),
    "which label": (
        table("time,service,requests", "{iso},api,{count}\n{iso},web,1", EARLY),
        "--series",
        {"series": "api"},
    ),
    "encoding": (table(times=EARLY).encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
}


@pytest.mark.parametrize(("content", "option", "hints"), SETTLED.values(), ids=SETTLED)
def test_it_names_the_option_that_settles_an_ambiguous_file(read, refusal, content, option, hints):
    assert option in refusal(content)
    assert_load(read(content, **hints), start=EARLY[0])


def test_it_asks_whether_a_comma_marks_thousands(read, refusal):
    content = table("time;rps", "{iso};1,234")
    assert "'1,234'" in refusal(content) and "--decimal" in refusal(content)
    assert read(content, decimal="comma").rates[0] == 1.234
    assert read(content, decimal="point").rates[0] == 1234


def test_it_adds_up_the_series_that_a_pattern_fits(read):
    wide = table("Time,api-1,api-2,web", "{iso},{rate} rps,{rate} rps,9 rps")
    long = table("time,status,requests", "{iso},200,{count}\n{iso},204,{count}\n{iso},500,7")
    assert_load(read(wide, column="api-*"), 2 * RATES)
    assert_load(read(long, series="2*"), 2 * RATES)


def test_it_looks_ahead_for_the_order_of_day_and_month(read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 200)
    times = [START - timedelta(hours=hours) for hours in range(40)][::-1]
    trace = read(table(row="{t:%d/%m/%Y %H:%M},{count}", times=times))
    assert_load(trace, RATES / 60, times[0], 3600)
    assert "day first" in said(trace)


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "inf", "#DIV/0!", "null"])
def test_a_cell_without_a_value_is_a_gap(read, cell):
    trace = read(CLEAN.replace(f"{iso(TIMES[2])},4530", f"{iso(TIMES[2])},{cell}"))
    assert_load(trace, np.r_[RATES[:2], np.nan, RATES[3:]])
    assert "Gaps: 1, 60 s" in said(trace)


BAD = {
    "the file is empty": "\n\n",
    "no rows of data": LINES[0],
    "only one data point": "".join(LINES[:2]),
    "no column holds dates": "name,age\nAda,36\nAlan,41\n",
    "the columns are 'name', 'colour'": "name,colour\nada,red\nbob,blue\n",
    "is negative (-90)": CLEAN.replace(",90\n", ",-90\n"),
    "row 3: 'about 90'": CLEAN.replace(",90\n", ",about 90\n"),
    "row 3: more cells": CLEAN.replace(",90\n", ",90,5\n"),
    "row 3: '2024-02-30": CLEAN.replace("03-13T09:01", "02-30T09:01"),
    "row 3: there is no time": CLEAN.replace(iso(TIMES[1]), ""),
    "quote is never closed": CLEAN.replace(",90\n", ',"90\n', 1),
    "is both 7 and 90": CLEAN + f"{iso(TIMES[1])},7\n",
    "units such as 'GiB'": table("Time,api", "{iso},1.5 GiB"),
    "not a request load in one unit": table(row="{iso},{count} rps").replace("90 rps", "90 rpm"),
    "measure something else": table("Time,CPU usage"),
    "no column of requests": table("timestamp", "{iso}"),
    "rounded by a spreadsheet": table(row="1.71032E+12,{count}"),
    "a zip archive or a workbook": b"PK\x03\x04....",
    "damaged or cut short": gzip.compress(CLEAN.encode())[:-20],
}


@pytest.mark.parametrize(("cause", "content"), BAD.items(), ids=BAD)
def test_it_names_the_cause_of_a_refusal(refusal, cause, content):
    message = refusal(content)
    assert cause in message
    assert message.count("load [copy].csv") == 1
