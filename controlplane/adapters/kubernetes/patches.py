"""A patch carries its operation's id, and the version of the object that it expects.

So one read decides any doubt: the id is there, or the version has moved and the patch can never land.
"""

from datetime import UTC, datetime
from typing import Any

from controlplane.adapters.kubernetes.annotations import OPERATION
from controlplane.adapters.kubernetes.objects import Meta
from controlplane.contracts.backend import Finding, Proof

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"  # kubectl's own, which GitOps tools know to leave alone


def judge_patch(found: Meta, operation: str, version: str, mark: str = OPERATION) -> Finding:
    """`mark` is the annotation that takes the id."""
    if found.annotations.get(mark) == operation:
        return Finding(Proof.APPLIED, f"Read back with our id, at version {found.resource_version}.")
    if found.resource_version != version:
        return Finding(Proof.NEVER, f"Our id is not there, and version {version} has passed.")
    return Finding(Proof.UNDECIDED, f"{found.name} is still at version {version}.")


def restarted(at: float) -> dict[str, Any]:
    """The change to a Deployment's spec that replaces its pods."""
    now = datetime.fromtimestamp(at, UTC).isoformat()
    return {"template": {"metadata": {"annotations": {RESTARTED_AT: now}}}}
