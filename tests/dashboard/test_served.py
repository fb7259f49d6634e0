"""The real server, from outside: sockets, the schema, and the settings of a deployment."""

import json
import socket
import subprocess
import sys

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.dashboard import records
from tests.support.product import Product
from tests.support.programs import wait_for
from tests.support.services import redis


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With Redis and no worker: the runs that these tests start never execute."""
    with redis() as layer:
        product = Product(tmp_path_factory.mktemp("home"), REDIS_URL=layer.url)
        with product.serve("--no-demo", "--no-worker") as server, httpx.Client(trust_env=False) as browser:
            browser.get(server.login_link)
            server.cookie = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
            server.product = product
            yield server


def dial(server, **headers):
    return connect(server.url.replace("http", "ws") + "/ws/", additional_headers=headers, proxy=None)


def test_a_socket_needs_a_login_and_our_own_origin(server):
    for headers in (
        {"Origin": server.url},
        {"Authorization": "Token wrong"},
        {"Cookie": server.cookie},
        {"Cookie": server.cookie, "Origin": "https://elsewhere.example"},
        {"Cookie": server.cookie, "Origin": "http://127.0.0.1:1"},
        {"Cookie": server.cookie, "Origin": "null"},
    ):
        with pytest.raises(InvalidStatus, match="403"):
            dial(server, **headers).__enter__()
    with dial(server, Cookie=server.cookie, Origin=server.url) as ours:
        assert json.loads(ours.recv(60))["stamp"]


def test_an_idle_socket_stays_open_and_a_revoked_one_closes(server):
    key = server.product.run("token", "--user", "wall", "--role", "viewer").stdout.strip()
    with (
        dial(server, Cookie=server.cookie, Origin=server.url) as idle,
        dial(server, Authorization=f"Token {key}") as revoked,
    ):
        first = idle.recv(60)
        server.product.query(f"DELETE FROM authtoken_token WHERE key = '{key}'")
        assert idle.recv(60) == first  # the heartbeat, long after Redis' read timeout
        server.api.post("/api/v1/pauses/", json={})
        wait_for(lambda: idle.recv(60) != first, "the change")
        wait_for(lambda: revoked.close_code, "the revoked socket to close")
        assert revoked.close_code == 4401


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(server, tmp_path):
    trace = server.api.post("/api/v1/traces/", files={"file": ("t.csv", records.trace_csv())}).json()
    server.api.post("/api/v1/runs/", json={"kind": "replay", "options": {"trace": trace["id"]}})
    checks = "not_a_server_error,response_schema_conformance"
    done = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/schema/?format=json"),
            *("--header", f"Authorization: {server.api.headers['Authorization']}", "--checks", checks),
            *("--phases", "fuzzing", "--max-examples", "8", "--seed", "1", "--suppress-health-check", "all"),
            *("--request-timeout", "60"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=server.product.env | {"NO_PROXY": "*"},
    )
    assert done.returncode == 0 and "generated" in done.stdout, done.stdout + done.stderr


def test_an_oversized_body_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 60) as caller:
        caller.sendall(
            b"POST /runs/import/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n"
        )
        assert caller.recv(100).startswith(b"HTTP/1.1 413")


def test_behind_tls_the_deployment_checks_and_the_schema_are_clean(tmp_path):
    product = Product(tmp_path, BEHIND_TLS="1", ALLOWED_HOSTS="orchestrator.example")
    assert "no issues" in product.run("check", "--deploy", "--fail-level", "WARNING").stdout
