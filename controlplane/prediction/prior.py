"""The network from which every service's own starts, and the check that it fits this code."""

from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import numpy as np

from controlplane.contracts.forecast import LEVELS, Provenance
from controlplane.prediction.features import FARTHEST, SCHEMA
from controlplane.prediction.history import SLOT, Floats
from controlplane.prediction.network import WEIGHTS, Network

BUNDLED = Path(__file__).with_name("prior.npz")
FORMAT = f"1, quantiles {' '.join(map(str, LEVELS))}"


class ModelRefusedError(Exception):
    """A model may not be used. The message says why."""


def provenance_of(
    digest: str, start: float | None = None, end: float | None = None, horizon: float = FARTHEST * SLOT
) -> Provenance:
    versions = {"format": FORMAT, "numpy": np.__version__}
    return Provenance(digest=digest, start=start, end=end, schema=SCHEMA, horizon=horizon, versions=versions)


def save_prior(path: Path, weights: Floats, provenance: Provenance) -> None:
    about = np.frombuffer(msgspec.json.encode(provenance), np.uint8)
    np.savez_compressed(path, allow_pickle=False, weights=weights, provenance=about)


@cache
def load_prior(path: Path = BUNDLED) -> tuple[Network, Provenance]:
    try:
        with np.load(path, allow_pickle=False) as stored:
            weights = stored["weights"].astype(np.float32)
            provenance = msgspec.json.decode(stored["provenance"].tobytes(), type=Provenance)
    except (OSError, EOFError, KeyError, ValueError, BadZipFile, msgspec.DecodeError) as error:
        raise ModelRefusedError(f"{path.name} cannot be read") from error
    if provenance.versions.get("format") != FORMAT:
        raise ModelRefusedError(f"{path.name} has another format")
    if provenance.schema != SCHEMA or weights.shape != (WEIGHTS,):
        raise ModelRefusedError(f"{path.name} was trained on other features")
    if not np.isfinite(weights).all():
        raise ModelRefusedError(f"{path.name} is damaged")
    weights.flags.writeable = False  # every service shares it
    return Network(weights), provenance
