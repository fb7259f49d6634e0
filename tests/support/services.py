"""Real PostgreSQL and Redis servers on loopback, which a test can stop and start again."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from itertools import count

import psycopg

from tests.support.programs import free_port, listening, require, wait_for

REDIS_DATABASES = 1000
_numbers = count(1)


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
    command += ["--databases", str(REDIS_DATABASES)]
    with Server(f"redis://127.0.0.1:{port}/0", command, lambda: listening(port)).running() as server:
        yield server


@cache
def own_databases(home):
    """Under TEST_SERVICES, the variables that give one home its own part of the test run's two servers."""
    if not os.environ.get("TEST_SERVICES"):
        return {}
    number, (database, broker) = next(_numbers), (os.environ[name] for name in ("DATABASE_URL", "REDIS_URL"))
    with psycopg.connect(database, autocommit=True) as server:
        server.execute(f"CREATE DATABASE product_{number}")
    return {
        "DATABASE_URL": f"{database.rpartition('/')[0]}/product_{number}",
        "REDIS_URL": f"{broker.rpartition('/')[0]}/{number}",
    }
