from pathlib import Path
from typing import Any

import click

from controlplane.commands._evidence import latency_objective, price_option
from controlplane.commands._options import FILE, build, json_option, options_of
from controlplane.commands._shared import print_json, progress_bar
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import TraceHints
lazy from controlplane.adapters.tables import Source
lazy from controlplane.config.startup import open_database
lazy from evaluation.evaluator.files import evaluate_files
lazy from evaluation.evaluator.printing import ledger_summary, print_ledger
lazy from evaluation.experiments.store import keep


@click.command()
@click.argument("ledger", type=FILE)
@click.option("--latency-slo", required=True, help="A good request is answered within this, such as 500ms.")
@click.option(
    "--accounting", type=FILE, help="Records with start, end and allocated_cpu, for provider outcomes."
)
@price_option
@click.option("--good-status", multiple=True, help="A status that means success, besides 2xx, 304 and ok.")
@options_of(TraceHints, without=("column", "series", "time_column", "unit"))
@click.option("--no-save", is_flag=True, help="Keep no record of the result.")
@json_option
def command(
    ledger: Path,
    latency_slo: str,
    accounting: Path | None,
    cpu_price: float | None,
    good_status: tuple[str, ...],
    no_save: bool,
    as_json: bool,
    **values: Any,
) -> None:
    """Recompute outcomes from a request ledger.

    The ledger has a row for each offered request, with the columns request_id, tenant, offered_at,
    finished_at and status, and perhaps deadline. A request that was rejected, failed or never finished
    counts against the result.

    \b
    Example:
      cloud-orchestrator evaluate ledger.csv --latency-slo 500ms
    """
    objective, hints = latency_objective(latency_slo), build(TraceHints, values)
    if cpu_price is not None and accounting is None:
        raise InputError("--cpu-price needs --accounting, which says how much CPU was held")

    with progress_bar() as show:
        requests = Source(ledger, hints, lambda share: show(share, "Reading"))
        records = Source(accounting, hints) if accounting else None
        report, _ = evaluate_files(requests, objective, records, cpu_price, good_status)
    if not no_save:
        open_database()
        summary = " ".join((ledger_summary(report), *report.doubts))
        keep(report, ledger.name, report.basis, summary, verdict="inconclusive" if report.doubts else "")
    (print_json if as_json else print_ledger)(report)
