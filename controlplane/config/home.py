"""The folder that holds the embedded database, the broker and the secret key."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from controlplane.contracts.errors import InputError


def home() -> Path:
    folder = Path(os.environ.get("CLOUD_ORCHESTRATOR_HOME") or user_data_path("cloud-orchestrator"))
    folder = folder.expanduser().absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot keep data in {folder}: {error.strerror}") from error
    return folder


def stored_secret(name: str) -> str:
    """Made on first use, and readable by its owner alone."""
    path = home() / name
    with FileLock(home() / f"{name}.lock"):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
