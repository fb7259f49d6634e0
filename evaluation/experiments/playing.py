"""Plays a trace as real requests, into a sealed ledger."""

import asyncio
import contextlib
import csv
import signal
import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np

from controlplane.adapters.load import NOT_SENT, Generator, Schedule, Target
from controlplane.contracts.addresses import web_address
from controlplane.contracts.durations import format_duration, parse_duration
from controlplane.contracts.errors import InputError, writing
from controlplane.contracts.experiments import Playback
from controlplane.contracts.texts import as_cell
from controlplane.contracts.trace import Trace
from evaluation.evaluator.ledger import COLUMNS
from evaluation.evaluator.seal import Seal, file_digest, seal_path

# A trace at its own size could flatten whatever answers, so a high rate has to be asked for.
UNASKED_PEAK, MAX_PEAK = 200.0, 5000.0
MAX_REQUESTS_A_STEP = 20_000_000


def rates_to_play(trace: Trace, playback: Playback) -> tuple[tuple[float, ...], float]:
    """Requests a second, and the seconds for which each rate lasts. A gap in the trace offers nothing."""
    first = round(parse_duration(playback.skip, "--skip") / trace.step)
    length = parse_duration(playback.duration, "--duration") if playback.duration else trace.duration
    steps = length / trace.step
    if steps < 1:  # part of a single step
        rates, step = trace.rates[first : first + 1], length
    else:
        rates, step = trace.rates[first : first + round(steps)], trace.step
    rates, step = np.nan_to_num(rates), step / playback.speed
    if not (step and rates.any()):
        raise InputError(
            f"that part of the trace has no requests; it covers {format_duration(trace.duration)}"
        )
    if playback.peak is None and rates.max() > UNASKED_PEAK:
        raise InputError(
            f"the trace peaks at {rates.max():,.0f} requests a second; say with --peak what to send"
        )
    rates = rates * ((playback.peak or rates.max()) / rates.max())
    if rates.max() > MAX_PEAK * (1 + 1e-9) or rates.max() * step > MAX_REQUESTS_A_STEP:
        raise InputError(
            f"one generator sends at most {MAX_PEAK:,.0f} requests a second, "
            f"and {MAX_REQUESTS_A_STEP:,} in a step of the trace"
        )
    return tuple(rates.tolist()), step


def timeout_of(playback: Playback) -> float:
    if not (timeout := parse_duration(playback.timeout, "--timeout")):
        raise InputError("--timeout must be more than 0")
    return timeout


def target_of(
    url: str, method: str = "GET", headers: Sequence[str] = (), body: bytes | None = None
) -> Target:
    if (parts := web_address(url)) is None:
        raise InputError("the URL must look like http://host:port/path")
    pairs = [header.partition(":") for header in headers]
    if not all(
        colon and name.strip().replace("-", "_").isidentifier() and value.isprintable()
        for name, colon, value in pairs
    ):
        raise InputError("a header is one line, such as 'Accept: text/html'")
    sent = {name.strip(): value.strip() for name, _, value in pairs}
    if parts.username and "authorization" in map(str.lower, sent):
        raise InputError("give credentials in the URL or in an Authorization header, not both")
    return Target(url, method.upper(), sent, body)


class LedgerFile:
    """A new ledger. Until it is closed its seal has no digest, which marks the ledger of a killed run."""

    def __init__(self, path: Path, schedule: Schedule, tenant: str = "default") -> None:
        if not tenant.strip() or as_cell(tenant) != tenant or not tenant.isprintable():
            raise InputError("a tenant's name is one line that does not start with =, +, - or @")
        self.path, self.schedule, self._tenant = path, schedule, tenant
        self.planned, self.offered, self._unsent = schedule.planned, 0, 0
        with writing(path):
            try:
                self._file = path.open("x", newline="", encoding="utf-8")
            except FileExistsError:
                raise InputError(f"{path} exists, and a ledger is never overwritten") from None
        self._rows = csv.writer(self._file, lineterminator="\n")
        self._rows.writerow(COLUMNS)
        self._file.flush()
        self._seal(Seal(planned=self.planned))

    def record(self, number: int, offered_at: float, finished_at: float | None, status: str) -> None:
        self.offered += 1
        self._unsent += status == NOT_SENT
        self._rows.writerow((number, self._tenant, _stamp(offered_at), _stamp(finished_at), status))
        self._file.flush()

    def close(self, lag: float) -> Seal:
        self._file.close()
        digest = file_digest(self.path)
        return self._seal(
            Seal(planned=self.planned, offered=self.offered, unsent=self._unsent, lag=lag, digest=digest)
        )

    def _seal(self, seal: Seal) -> Seal:
        seal_path(self.path).write_bytes(msgspec.json.encode(seal) + b"\n")
        return seal


def play(ledger: LedgerFile, target: Target, timeout: float, progress: Callable[[float], None]) -> Seal:
    """Ctrl-C or SIGTERM ends the run early. The requests then in flight are recorded as unfinished."""

    def record(number: int, offered_at: float, finished_at: float | None, status: str) -> None:
        ledger.record(number, offered_at, finished_at, status)
        progress(ledger.offered / ledger.planned)

    async def run() -> None:
        playing = asyncio.ensure_future(generator.play(ledger.schedule))
        if threading.current_thread() is threading.main_thread():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, playing.cancel)
        await playing

    generator = Generator(target, timeout, record)
    try:
        with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
            asyncio.run(run())
    except* OSError as errors:
        raise InputError(f"cannot write {ledger.path}: {errors.exceptions[0]}") from None
    return ledger.close(generator.lag)


def _stamp(at: float | None) -> str:
    return "" if at is None else datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
