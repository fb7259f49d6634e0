"""Files that leave the dashboard: a snapshot, a table and a self-contained report."""

import csv
import io
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.http import FileResponse, HttpResponse
from django.template.loader import render_to_string
from django.utils.http import content_disposition_header

from controlplane.contracts.texts import as_cell
from controlplane.models import Run
from controlplane.records.snapshots import SUFFIX, export_snapshot
from dashboard.charts.timelines import trends_chart
from dashboard.results import summarise
from dashboard.views.comparison import summary_of

_INLINED = {
    "styles": ("dashboard/theme.css", "dashboard/parts.css"),
    "scripts": ("plotly/plotly.min.js", "dashboard/charts.js"),
}


def attachment(content: bytes | str, name: str, content_type: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content, content_type=content_type, headers=headers)


def _stem(runs: Sequence[Run]) -> str:
    return "run-" + "-".join(str(run.pk) for run in runs[:10])


def snapshot(runs: Sequence[Run]) -> FileResponse:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    export_snapshot(runs, file)
    file.seek(0)
    return FileResponse(
        file, as_attachment=True, filename=_stem(runs) + SUFFIX, content_type="application/gzip"
    )


def table(runs: Sequence[Run]) -> HttpResponse:
    summaries = [summarise(run) for run in runs]
    measures = list(dict.fromkeys(one for each in summaries for row in each.figures.values() for one in row))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    titles = (f"{one.title} ({one.unit})" if one.unit else one.title for one in measures)
    writer.writerow(["Run", "Name", "Source", "Basis", "Policy", *titles])
    for run, figures, _, _, basis in summaries:
        for policy, row in (figures or {"": {}}).items():
            writer.writerow(
                map(_inert, [run.pk, run.name, run.source, basis, policy, *map(row.get, measures)])
            )
    # The byte-order mark makes Excel read it as UTF-8.
    return attachment(text.getvalue().encode("utf-8-sig"), f"{_stem(runs)}.csv", "text/csv; charset=utf-8")


def _inert(value: Any) -> Any:
    return as_cell(value) if isinstance(value, str) else value


def report(runs: Sequence[Run]) -> HttpResponse:
    inlined = {
        part: [Path(str(finders.find(name))).read_text("utf-8") for name in names]
        for part, names in _INLINED.items()
    }
    service = runs[0].chunks.order_by("service").values_list("service", flat=True).first()
    context = summary_of(runs) | inlined | {"run": runs[0], "runs": runs, "report": True, "service": service}
    context["trends"] = trends_chart(runs, service, (None, None)) if service else None
    page = render_to_string("dashboard/report.html", context)
    return attachment(page, f"{_stem(runs)}.html", "text/html; charset=utf-8")
