"""What `serve` and `gateway` share."""

import os
import socket
from typing import Any

from controlplane.contracts.errors import InputError

QUIET_SERVER: dict[str, Any] = {
    "log_config": None,
    "access_log": False,
    "lifespan": "off",
    "timeout_graceful_shutdown": 3,
}


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}; try --port"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def as_written(host: str) -> str:
    """In an address."""
    return f"[{host}]" if ":" in host else host
