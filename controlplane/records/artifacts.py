"""Stored traces, models and policies. They live in the database, so a worker on any machine has them."""

import hashlib
import io
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from controlplane.contracts.errors import InputError
from controlplane.contracts.trace import Trace
from controlplane.models import Artifact, Run

TRACE = "trace"


def save_artifact(
    kind: str, name: str, content: bytes, provenance: Any, run: Run | None = None, format_version: int = 1
) -> Artifact:
    return Artifact.objects.create(
        kind=kind,
        name=name[:300],
        content=content,
        digest=hashlib.sha256(content).hexdigest(),
        provenance=msgspec.to_builtins(provenance),
        format_version=format_version,
        run=run,
    )


def content_of(artifact: Artifact, newest_version: int = 1) -> bytes:
    if artifact.format_version > newest_version:
        raise InputError(f"{artifact} was stored by a newer Cloud Orchestrator; upgrade this one")
    content = bytes(artifact.content)
    if hashlib.sha256(content).hexdigest() != artifact.digest:
        raise InputError(f"{artifact} is damaged: its content does not match its digest")
    return content


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(content: bytes) -> dict[str, NDArray[Any]]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def save_trace(trace: Trace) -> Artifact:
    """The same trace is stored once, however often it is replayed."""
    arrays = {"rates": trace.rates} | ({} if trace.replicas is None else {"replicas": trace.replicas})
    provenance = {
        "start": float(trace.start),
        "step": float(trace.step),
        "steps": len(trace.rates),
        "notes": list(trace.notes),
        "synthetic": trace.synthetic,
        "timezone": trace.timezone,
        "data_digest": trace.digest,
    }
    namesakes = Artifact.objects.filter(kind=TRACE, name=trace.name[:300]).defer("content")
    if trace.replicas is None and (
        same := next((one for one in namesakes if one.provenance == provenance), None)
    ):
        return same
    return save_artifact(TRACE, trace.name, pack_arrays(arrays), provenance)


def load_trace(artifact_id: int) -> Trace:
    artifact = Artifact.objects.filter(kind=TRACE, pk=artifact_id).first()
    if artifact is None:
        raise InputError(f"there is no stored trace {artifact_id}")
    arrays, about = unpack_arrays(content_of(artifact)), artifact.provenance
    return Trace(
        artifact.name,
        about["start"],
        about["step"],
        arrays["rates"],
        tuple(about["notes"]),
        about["synthetic"],
        arrays.get("replicas"),
        about.get("timezone", "UTC"),
    )
