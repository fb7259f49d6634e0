"""Finding, starting and waiting for real programs."""

import os
import shutil
import socket
import time
from contextlib import ExitStack
from pathlib import Path

import pytest


def missing(what):
    """A visible skip on a user's machine, and a failure in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def require(name):
    lab = Path(os.environ.get("LAB_TOOLS", "~/.cache/cloud-orchestrator/lab")).expanduser() / "bin"
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = os.pathsep.join([str(lab), *map(str, postgres), os.environ.get("PATH", "")])
    return shutil.which(name, path=folders) or missing(name)


def free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def free_port():
    return free_ports(1)[0]


def wait_for(condition, what="the condition", timeout=90.0, every=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(every)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
