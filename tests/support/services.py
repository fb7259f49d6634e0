"""Real PostgreSQL and Redis servers on loopback, which a test can stop and start again."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager

from tests.support.programs import free_port, listening, require, wait_for


class Server:
    def __init__(self, url, command, ready, **popen):
        self.url, self._command, self._ready, self._popen = url, command, ready, popen

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(self._command, **quiet, **self._popen)
        wait_for(self._ready, self._command[0])

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def signal(self, number):
        self._process.send_signal(number)

    @contextmanager
    def running(self):
        self.start()
        try:
            yield self
        finally:
            self.stop()


@contextmanager
def postgres():
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        owner = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            owner["user"] = "postgres"
            shutil.chown(folder, "postgres")
        create = [require("initdb"), "-D", folder, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **owner)
        command = [require("postgres"), "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        probe = [require("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
        url = f"postgres://test@127.0.0.1:{port}/postgres"
        with Server(url, command, lambda: not subprocess.call(probe), **owner).running() as server:
            yield server


@contextmanager
def redis():
    port = free_port()
    command = [require("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with Server(f"redis://127.0.0.1:{port}/0", command, lambda: listening(port)).running() as server:
        yield server
