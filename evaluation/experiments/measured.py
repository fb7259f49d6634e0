"""Experiments on real traffic. Each run goes on record before it starts, so a bad one cannot be dropped."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

from django.db import transaction
from msgspec.structs import replace

from controlplane.adapters.load import Schedule, Target
from controlplane.adapters.tables import Source
from controlplane.contracts.errors import InputError
from evaluation.evaluator.acceptance import assess
from evaluation.evaluator.evidence import Evidence
from evaluation.evaluator.files import evaluate_files
from evaluation.evaluator.outcomes import OUTCOMES
from evaluation.evaluator.registration import Played, Registration
from evaluation.evaluator.reports import ARMS, Arm, Assessment, Attempt
from evaluation.evaluator.seal import Seal, file_digest, read_seal
from evaluation.experiments import store
from evaluation.experiments.playing import LedgerFile, play


def ledger_path(folder: Path, arm: Arm, seed: int) -> Path:
    return folder / f"{arm}-{seed}.csv"


def accounting_path(folder: Path, arm: Arm, seed: int) -> Path:
    return folder / f"{arm}-{seed}-accounting.csv"


def played(registration: Registration) -> Played:
    if not isinstance(registration.workload, Played):
        raise InputError(f"{registration.name!r} is a simulated experiment; use `experiment run`")
    return registration.workload


def play_run(
    registration: Registration,
    arm: Arm,
    seed: int,
    target: Target,
    folder: Path,
    progress: Callable[[float], None] = lambda share: None,
) -> Seal:
    workload, name = played(registration), registration.name
    if seed not in registration.seeds:
        raise InputError(
            f"seed {seed} is not registered; {name!r} has {registration.seeds[0]} to {registration.seeds[-1]}"
        )
    attempt = Attempt(registration=registration.digest, arm=arm, seed=seed)
    with transaction.atomic():
        store.require_open(name)
        if (arm, seed) in _attempts(registration):
            raise InputError(f"the {arm}'s run with seed {seed} has been played, and a run is played once")
        ledger = LedgerFile(
            ledger_path(folder, arm, seed), Schedule(workload.rates, workload.step, seed, workload.even)
        )
        store.keep(attempt, name, "measured", f"The {arm}'s run with seed {seed} began.")
    seal = play(ledger, target, workload.timeout, progress)
    ended = f"The {arm}'s run with seed {seed} ended, after {seal.offered:,} requests."
    store.keep(replace(attempt, seal=seal), name, "measured", ended)
    return seal


def still_to_come(registration: Registration, folder: Path) -> str | None:
    """Evidence that is missing now and may yet arrive. A conclusion is final, so it should wait."""
    played(registration)
    attempts = _attempts(registration)
    tested = (registration.primary, *registration.guards)
    needs_accounting = any(OUTCOMES[outcome].side == "provider" for outcome in tested)
    for seed, arm in product(registration.seeds, ARMS):
        if attempts.get((arm, seed)) is None:
            return f"the {arm}'s run with seed {seed} has not been played to its end"
        if needs_accounting and not (path := accounting_path(folder, arm, seed)).exists():
            return f"there is no {path}"
    return None


def assess_ledgers(registration: Registration, folder: Path) -> Assessment:
    workload = played(registration)
    runs: dict[tuple[Arm, int], Evidence] = {}
    files = {}
    for (arm, seed), seal in _attempts(registration).items():
        if seal is None:
            runs[arm, seed] = Evidence(basis="measured", totals={}, doubts=("It began and never ended.",))
            continue
        ledger, accounting = ledger_path(folder, arm, seed), accounting_path(folder, arm, seed)
        digest = files[ledger.name] = file_digest(ledger)
        if digest != seal.digest or read_seal(ledger, digest) != seal:
            raise InputError(f"{ledger.name} or its seal has been altered since the run wrote it")
        records = Source(accounting) if accounting.exists() else None
        if records:
            files[accounting.name] = file_digest(accounting)
        _, runs[arm, seed] = evaluate_files(Source(ledger), workload.latency_slo, records, workload.cpu_price)
    return replace(assess(registration, runs), files=files)


def _attempts(registration: Registration) -> dict[tuple[Arm, int], Seal | None]:
    attempts = [store.body_of(record, Attempt) for record in store.own(Attempt, registration.name)]
    if {attempt.registration for attempt in attempts} - {registration.digest}:
        raise InputError(f"the registration of {registration.name!r} has been altered since a run began")
    return {(attempt.arm, attempt.seed): attempt.seal for attempt in attempts}
