"""From a ledger's file, and the accounting file beside it, to outcomes."""

from collections.abc import Collection

from controlplane.adapters.tables import Source
from evaluation.evaluator.accounting import read_accounting
from evaluation.evaluator.evidence import Evidence, evaluate_ledger
from evaluation.evaluator.ledger import read_ledger
from evaluation.evaluator.reports import LedgerReport
from evaluation.evaluator.seal import file_digest, read_seal


def evaluate_files(
    ledger: Source,
    latency_slo: float,
    accounting: Source | None = None,
    cpu_price: float | None = None,
    good_statuses: Collection[str] = (),
) -> tuple[LedgerReport, Evidence]:
    records = read_accounting(accounting, cpu_price) if accounting else None
    rows = read_ledger(ledger, good_statuses)
    digest = file_digest(ledger.path)
    return evaluate_ledger(rows, latency_slo, digest, read_seal(ledger.path, digest), records)
