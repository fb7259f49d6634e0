"""The product as a user has it: commands and servers in their own processes, with a home of their own."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
from psycopg.types.string import TextLoader

from tests.support.programs import free_port, wait_for
from tests.support.services import own_databases, postgres

ROOT = Path(__file__).resolve().parents[2]


class Product:
    def __init__(self, home, embedded=False, **variables):
        """`embedded` is for tests of the embedded database itself, which TEST_SERVICES leaves on it."""
        self.home = Path(home)
        ours = ("DJANGO_SETTINGS_MODULE", "DATABASE_URL", "REDIS_URL")
        inherited = {name: value for name, value in os.environ.items() if name not in ours}
        services = {} if embedded or "DATABASE_URL" in variables else own_databases(self.home)
        self.env = inherited | services | {"CLOUD_ORCHESTRATOR_HOME": str(home), "COLUMNS": "160"} | variables

    def command(self, *arguments):
        return [sys.executable, str(ROOT / "manage.py"), *map(str, arguments)]

    def run(self, *arguments, check=True):
        done = subprocess.run(self.command(*arguments), env=self.env, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def refusal(self, *arguments):
        """The one line with which a command refuses bad input."""
        done = self.run(*arguments, check=False)
        assert done.returncode and len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr

    def tables(self):
        """None exist until a command has needed the database."""
        if "DATABASE_URL" in self.env:
            sql = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        elif (self.home / "records.sqlite3").exists():
            sql = "SELECT name FROM sqlite_master WHERE type = 'table'"
        else:
            return []
        return [name for (name,) in self.query(sql)]

    def query(self, sql):
        url = self.env.get("DATABASE_URL")
        opened = psycopg.connect(url) if url else sqlite3.connect(self.home / "records.sqlite3", timeout=20)
        with closing(opened) as database:
            if url:
                database.adapters.register_loader("jsonb", TextLoader)  # as SQLite gives it
            cursor = database.execute(sql)
            rows = cursor.fetchall() if cursor.description else []
            database.commit()
            return rows

    @contextmanager
    def process(self, *arguments, **popen):
        process = subprocess.Popen(
            self.command(*arguments), env=self.env, **popen | {"start_new_session": True}
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # a worker's pool too
            process.wait()

    @contextmanager
    def serve(self, *arguments, demo=False):
        """Yields the process, with `url`, `login_link`, and `api`, a client that has a token."""
        port, token = free_port(), self.run("token").stdout.strip()
        arguments = arguments if demo else ("--no-demo", *arguments)
        log = self.home / f"serve-{port}.log"
        with (
            log.open("w") as output,
            self.process("serve", "--port", port, *arguments, stdout=output, stderr=output) as server,
        ):
            server.url = f"http://127.0.0.1:{port}"
            headers = {"Authorization": f"Token {token}"}
            with httpx.Client(
                base_url=server.url, headers=headers, timeout=60, trust_env=False
            ) as server.api:
                wait_for(lambda: server.poll() is not None or _answers(server.api), "the server")
                assert server.poll() is None, log.read_text()
                server.log = log
                link = re.search(r"http://\S+/login/\S+", log.read_text())
                server.login_link = (
                    link[0] if link else server.url + self.run("token", "--link").stdout.strip()
                )
                yield server


def _answers(client):
    try:
        return client.get("/healthz").is_success
    except httpx.TransportError:
        return False


@contextmanager
def product_on(engine, home):
    """On "sqlite" or on a "postgresql" server of its own, whatever the rest of the tests run on."""
    if engine == "sqlite":
        yield Product(home, embedded=True)
    else:
        with postgres() as server:
            yield Product(home, DATABASE_URL=server.url)
