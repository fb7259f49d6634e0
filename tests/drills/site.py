"""A production deployment that controls the lab cluster, through a proxy that can interrupt a write.

PostgreSQL, Redis, the web process and each worker are processes of their own.
"""

import json
import os
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

import psycopg

from tests.cluster.rig import ACTUATOR, COLLECTOR, controlled, grant_writes, install_identities
from tests.lab.fixtures import Namespace
from tests.lab.proxy import Fate, Proxy
from tests.support.product import Product
from tests.support.programs import wait_for
from tests.support.services import postgres, redis
from tests.support.traffic import write_traffic

OPERATION = "cloud-orchestrator/operation"


class Site:
    def __init__(self, lab, folder, stack):
        self.namespace, self._stack, self._names = Namespace(lab), stack, count()
        stack.callback(self.namespace.clear)
        install_identities(lab.cluster)
        grant_writes(self.namespace)
        self.postgres, self.redis = stack.enter_context(postgres()), stack.enter_context(redis())
        self.product = Product(folder, DATABASE_URL=self.postgres.url, REDIS_URL=self.redis.url)
        self.api = stack.enter_context(self.product.serve("--no-worker")).api
        self.log = folder / "workers.log"
        self.workers = []
        for queue in ("control", "control", "jobs"):
            self.add_worker(queue)
        self.proxy = stack.enter_context(Proxy(lab.cluster))
        self.proxy.rule, self._interruption, self.unjournalled = self._watch_write, None, []
        self.options = {
            "kubeconfig": lab.cluster.kubeconfig(COLLECTOR),
            "actuator_kubeconfig": lab.cluster.kubeconfig(ACTUATOR, self.proxy.url),
            "namespace": self.namespace.name,
            "interval": "500ms",
        }
        self.run = self.start("control", self.options | {"apply": True})
        self.await_scaled(self.overload())

    def add_worker(self, queue):
        with self.log.open("a") as log:
            arguments = ("worker", "--queue", queue, "--concurrency", 1)
            started = self.product.process(*arguments, stdout=log, stderr=log, start_new_session=True)
            worker = self._stack.enter_context(started)
        self._stack.callback(self.signal, worker, signal.SIGKILL)  # its pool too
        self.workers.append(worker)

    def signal(self, worker, number):
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, number)

    def leader(self):
        """The worker whose pool runs the control loop."""
        group = os.getpgid(int(self.row("holder")[0].split(":")[1]))
        return next(worker for worker in self.workers if worker.pid == group)

    def start(self, kind, options):
        reply = self.api.post("/api/v1/runs/", json={"kind": kind, "options": options})
        assert reply.is_success, reply.text
        return reply.json()["id"]

    def await_idle_worker(self):
        """Start a short loop that only advises, and wait for its end."""
        run = self.start("control", self.options | {"duration": "1s"})
        wait_for(lambda: self.row("state", run) == ("finished",), "a second run on the control queue")

    def freeze_leader(self):
        """With a write on the wire that does not arrive. Returns the worker, and the write's service."""
        leader = self.leader()
        return leader, self.interrupt_a_write(lambda: self.signal(leader, signal.SIGSTOP), Fate.DROP_REQUEST)

    def kill_leader(self):
        """With a write on the wire that does arrive."""
        leader = self.leader()
        self.interrupt_a_write(lambda: self.signal(leader, signal.SIGKILL))
        return leader

    def start_search(self):
        """A long policy search, whose trials are more than the worker for jobs can take."""
        traffic = write_traffic(self.product.home / "traffic.csv", days=7)
        trace = self.api.post("/api/v1/traces/", files={"file": (traffic.name, traffic.read_bytes())})
        search = self.start("tune", {"trace": trace.raise_for_status().json()["id"], "trials": 2000})
        states = f"SELECT DISTINCT state FROM controlplane_run WHERE parent_id = {search}"
        wait_for(
            lambda: {("running",), ("queued",)} <= set(self.product.query(states)), "the search's trials"
        )
        return search

    def cancel(self, run):
        self.api.post(f"/api/v1/runs/{run}/cancel/").raise_for_status()

    def row(self, columns, run=None):
        return self.product.query(f"SELECT {columns} FROM controlplane_run WHERE id = {run or self.run}")[0]

    def overload(self):
        """A new service with one pod and the load of more. Returns its name."""
        name = f"web-{next(self._names)}"
        self.namespace.deploy(name, 1, controlled())
        self.namespace.load(name, 1.2)
        return name

    def await_scaled(self, name):
        """Returns the seconds that it took."""
        began = time.monotonic()
        wait_for(lambda: self.namespace.replicas(name) > 1, f"{name} to be scaled")
        return time.monotonic() - began

    def interrupt_a_write(self, strike, fate=Fate.PASS):
        """Call `strike` while the next write is on the wire. Returns the service that the write is for."""
        struck = threading.Event()
        self._interruption = strike, fate, struck
        name = self.overload()
        wait_for(struck.is_set, "a write to interrupt")
        return name

    def await_failed_ticks(self, ticks=3):
        """Long enough for the loop to have seen a load, and to have tried to act on it."""
        enough = self.log.read_text().count("tick was cut short") + ticks
        wait_for(lambda: self.log.read_text().count("tick was cut short") >= enough, "ticks that fail")

    def refuse_writes(self, refuses):
        with psycopg.connect(self.postgres.url, autocommit=True) as database:
            database.execute(f"ALTER SYSTEM SET default_transaction_read_only = {refuses}")
            database.execute("SELECT pg_reload_conf()")
        shown = [("on" if refuses else "off",)]
        wait_for(lambda: self.product.query("SHOW default_transaction_read_only") == shown)

    def check(self):
        """What no drill may break. The API server's audit log is the witness."""
        query = self.product.query
        self.await_scaled(self.overload())  # the loop is alive
        journal = "SELECT operation_id FROM controlplane_journalentry WHERE live AND state"
        wait_for(lambda: not query(f"{journal} IN ('pending', 'submitted', 'unknown')"), "open writes to end")
        wait_for(lambda: {key for (key,) in query(f"{journal} = 'verified'")} == set(self._landed()), "proof")
        assert set(self._landed().values()) == {1}
        assert self.unjournalled == []
        assert self.row("state, error") == ("running", "")
        undecided = "SELECT summary FROM controlplane_journalentry e WHERE live AND NOT EXISTS"
        undecided += " (SELECT 1 FROM controlplane_decision WHERE entry_id = e.id)"
        wait_for(lambda: not query(undecided), "the decision behind each write", timeout=30)
        seqs = f"SELECT seq FROM controlplane_decision WHERE run_id = {self.run}"
        numbers = sorted(seq for (seq,) in query(f"{seqs} UNION ALL {seqs.replace('decision', 'event')}"))
        assert numbers == list(range(1, len(numbers) + 1))

    def _landed(self):
        """Counts by operation id. The same change under two ids is caught as well."""
        events = self.namespace.lab.cluster.writes(self.namespace.name)
        landed = [
            (event["objectRef"]["name"], event["requestObject"])
            for event in events
            if event["objectRef"]["resource"] == "deployments" and event["responseStatus"]["code"] == 200
        ]
        landed = [(name, body) for name, body in landed if _operation(body)]
        changes = Counter((name, body["spec"]["replicas"]) for name, body in landed)
        assert set(changes.values()) <= {1}, changes
        return Counter(_operation(body) for _, body in landed)

    def _watch_write(self, request):
        if request.command != "PATCH" or not (key := _operation(json.loads(request.body))):
            return Fate.PASS
        try:
            durable = self.product.query(
                f"SELECT 1 FROM controlplane_journalentry WHERE operation_id = '{key}'"
            )
        except psycopg.OperationalError:
            durable = []
        if not durable:
            self.unjournalled.append(key)
        if self._interruption is None:
            return Fate.PASS
        (strike, fate, struck), self._interruption = self._interruption, None
        strike()
        struck.set()
        return fate


def _operation(patch):
    return patch["metadata"].get("annotations", {}).get(OPERATION)


@contextmanager
def running_site(lab, folder):
    with ExitStack() as stack:
        yield Site(lab, folder, stack)
