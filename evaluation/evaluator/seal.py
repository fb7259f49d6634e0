"""The seal that `load` leaves beside a ledger: what it meant to offer, and the digest of what it wrote."""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec

from controlplane.contracts.errors import InputError

# Past this lag the generator, and not the service, may be what made requests late.
MAX_LAG = 0.25


class Seal(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    planned: int
    offered: int = 0
    unsent: int = 0  # the generator itself had no room for them
    lag: float = 0.0  # 99th percentile of the seconds by which a request left after its time
    digest: str | None = None  # None until the ledger is closed

    @property
    def doubts(self) -> tuple[str, ...]:
        if self.digest is None:
            return ("The generator never closed this ledger, so the requests then in flight are missing.",)
        doubts = {
            f"It stopped after {self.offered:,} of {self.planned:,} requests.": self.offered < self.planned,
            f"The generator had no room to send {self.unsent:,} requests.": self.unsent > 0,
            f"The generator fell {self.lag:.2f} s behind its schedule.": self.lag > MAX_LAG,
        }
        return tuple(doubt for doubt, holds in doubts.items() if holds)


def seal_path(ledger: Path) -> Path:
    return ledger.with_name(f"{ledger.name}.seal")


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path.name}: cannot be read ({error.strerror})") from None


def read_seal(ledger: Path, digest: str) -> Seal | None:
    """None for a ledger that came from elsewhere. One that no longer matches its seal is refused."""
    path = seal_path(ledger)
    if not path.is_file():
        return None
    try:
        seal = msgspec.json.decode(path.read_bytes(), type=Seal)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path.name} is not a readable seal: {error}") from None
    if seal.digest not in (None, digest):
        raise InputError(f"{ledger.name} has been altered: it no longer matches {path.name}")
    return seal
