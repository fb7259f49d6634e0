"""A file that a worker's main loop keeps touching, so that a health check can tell that it is not stuck."""

import socket
import time
from pathlib import Path

from controlplane.config.home import home

BEAT_EVERY, STUCK_AFTER = 5.0, 60.0


def pulse_file() -> Path:
    return home() / f"worker-{socket.gethostname()}.pulse"  # containers may share the folder


def is_beating() -> bool:
    return pulse_file().exists() and time.time() - pulse_file().stat().st_mtime < STUCK_AFTER
