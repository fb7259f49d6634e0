"""A file that a main loop keeps touching, so that a health check can tell that it is not stuck."""

import socket
import time
from pathlib import Path
from typing import Literal

from controlplane.config.home import home

BEAT_EVERY, STUCK_AFTER = 5.0, 60.0

Loop = Literal["worker", "control"]


def pulse_file(loop: Loop) -> Path:
    return home() / f"{loop}-{socket.gethostname()}.pulse"  # containers may share the folder


def is_beating(loop: Loop) -> bool:
    return pulse_file(loop).exists() and time.time() - pulse_file(loop).stat().st_mtime < STUCK_AFTER
