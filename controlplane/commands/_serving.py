"""What the commands that keep running share."""

import os
import socket
from collections.abc import Callable
from typing import Any

import click

from controlplane.commands._options import Callback
from controlplane.contracts.errors import InputError
from workers.pulse import Loop, is_beating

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


def check_option(loop: Loop, called: str) -> Callable[[Callback], Callback]:
    """`--check`, for a container's health check."""

    def check(context: click.Context, parameter: click.Parameter, asked: bool) -> None:
        if asked and not is_beating(loop):
            raise click.ClickException(f"no {called} on this machine has been active in the last minute")
        if asked:
            context.exit()

    says = f"Only ask whether a {called} on this machine is alive."
    return click.option("--check", is_flag=True, is_eager=True, expose_value=False, callback=check, help=says)
