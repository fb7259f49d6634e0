"""A gateway on a loopback port, an application that feeds it, and a wire that loses things on demand."""

import socket
import subprocess
import threading
from contextlib import closing, contextmanager
from http.server import ThreadingHTTPServer
from uuid import uuid4

import httpx
import uvicorn
from django.db import connection

from controlplane.adapters.gateway.backend import GatewayBackend
from controlplane.adapters.gateway.client import GatewayClient
from controlplane.contracts.backend import Operation
from controlplane.contracts.ownership import OWNER
from controlplane.policy.situation import Situation
from tests.lab.server import Handler
from tests.support.programs import wait_for

TOKEN = "a-token-for-these-tests-only"


class Application(httpx.Client):
    def __init__(self, url, **options):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        options.setdefault("verify", False)  # plain HTTP, and loading the authorities is slow
        super().__init__(base_url=f"{url}/v1", headers=headers, timeout=60, trust_env=False, **options)
        self.url = url

    def offer(self, key, **fields):
        return self.put(f"/resources/{key}", json={"mode": "control"} | fields).raise_for_status().json()

    def read(self, key):
        reply = self.get(f"/resources/{key}")
        return None if reply.status_code == 404 else reply.raise_for_status().json()

    def write(self, key, resource, action, **fields):
        """Send a change to `resource`, with the preconditions under which it was read."""
        change = {"action": action, "name": resource["name"], **fields}
        body = {"change": change, "revision": resource["revision"], "digest": resource["digest"]}
        return self.post("/operations", json=body, headers={"Idempotency-Key": key})

    def decide(self, key, action, **fields):
        return self.write(uuid4().hex, self.read(key), action, **fields)


@contextmanager
def serving(backing):
    """The server in a thread, on the tests' own database."""
    from controlplane.gateway.server import application

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(application(backing, TOKEN), log_config=None, lifespan="off", ws="none")
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        with Application(f"http://127.0.0.1:{listener.getsockname()[1]}") as client:
            wait_for(lambda: server.started, every=0.005)
            yield client
    finally:
        server.should_exit = server.force_exit = True
        thread.join()
        if (
            connection.vendor == "postgresql"
        ):  # its threads' connections would keep the database from being dropped
            others = "datname = current_database() AND pid <> pg_backend_pid()"
            connection.cursor().execute(
                f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"
            )


@contextmanager
def gateway_process(product, *arguments, port=0, **popen):
    """The command as a user runs it. Yields the process, with its `url`."""
    product.env["GATEWAY_TOKEN"] = TOKEN
    with product.process(
        "gateway", "--port", port, *arguments, stdout=subprocess.PIPE, text=True, **popen
    ) as process:
        with process.stdout:
            process.url = process.stdout.readline().partition(" is at ")[2].partition(",")[0]
        assert process.url, "the gateway did not start"
        yield process


@contextmanager
def backend_at(url, cluster=None, **options):
    """Without its thread, so that a test says when it looks: `backend.mirror.refresh()`."""
    with closing(GatewayClient(url, TOKEN)) as client:
        backend = GatewayBackend(client, cluster, **options)
        backend.mirror.refresh()
        yield backend


def operation_for(snapshot, action):
    target = snapshot.find(action.target)
    proposal = Situation(snapshot, None).propose(OWNER[type(action)], action, target, "The test says so.")
    return Operation(id=uuid4().hex, proposal=proposal, version=target.version)


class Wire(ThreadingHTTPServer):
    """`on_write(request)` gets each write, and returns the reply to pass back, or None to hang up."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.on_write = self.on_other = self.send
        self.keys = []  # of every write that a client sent
        self._upstream = httpx.Client(base_url=upstream, timeout=60, trust_env=False, verify=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self._upstream.close()

    def send(self, request):
        headers = {name: request.headers.get(name, "") for name in ("Authorization", "Idempotency-Key")}
        return self._upstream.request(request.command, request.path, content=request.body, headers=headers)

    def lose_reply(self, request):
        self.send(request)

    def answer(self, request):
        if key := request.headers.get("Idempotency-Key"):
            self.keys.append(key)
        reply = (self.on_write if key else self.on_other)(request)
        request.close_connection = reply is None
        if reply is not None:
            request.reply(reply.status_code, reply.content)

    def handle_error(self, request, client_address):
        """Both ends are killed on purpose. A fault in a rule shows as a lost reply that nobody planned."""
