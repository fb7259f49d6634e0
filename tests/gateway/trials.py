"""Controllers in their own processes write through a real gateway, and are cut off at each step of a write.

What is checked comes from outside the controller: the wire's log, and both databases read with plain SQL.
"""

import json
import multiprocessing
import os
import signal
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import count

from controlplane.execution.controller import Controller
from controlplane.policy.roles import specialists
from tests.gateway.support import Application, Wire, backend_at, gateway_process
from tests.support.product import Product

# The controller kills itself just before the named call, or with "after", just after it.
SELF_KILLS = {
    "kill before the intent": "pending",
    "kill after the intent": "after pending",
    "kill before the reply is recorded": "submitted",
    "kill before the read-back": "after submitted",
    "kill before the read-back is recorded": "verified",
}
FAULTS = [
    *SELF_KILLS,
    "drop the reply",
    "drop the request",
    "kill in flight, and the write lands",
    "kill in flight, and the write lands late",
    "kill in flight, and the write arrives after its fence",
    "drop the request, then kill before the fence",
    "kill the gateway before it replies",
]
WRITES_A_TRIAL = 5  # at least: an envelope, a dispatch, two admissions and a placement
SLOW_IMPORTS = ("django.contrib.admin", "django.db.migrations", "redis.asyncio", "httpcore", "environ")
PROCESSES = multiprocessing.get_context("forkserver")


def control(env, url, start, lease, die_at=None, nth=0, together=None, selected=None):
    """Runs until nothing is left to do. Its clock is fast, so that a fence is due at the next tick."""
    os.environ.clear()
    os.environ.update(env)
    from controlplane.config.startup import setup_django

    setup_django()
    from controlplane.records.journal import DurableStore

    seen, now = Counter(), start

    def reach(point):
        seen[point] += 1
        if point == die_at and seen[point] > nth:
            os.kill(os.getpid(), signal.SIGKILL)

    class Mortal(DurableStore):
        def save(self, entry):
            reach(entry.state)
            super().save(entry)
            reach("fenced" if entry.fenced else f"after {entry.state}")

    store = Mortal("drill", lease=lease)
    with backend_at(url, clock=lambda: now) as backend:
        controller = Controller(backend, specialists(), may_write=True, store=store)
        if together:
            together.wait()
            selected.put(controller.tick())
            return
        while (
            (wrote := controller.tick())
            or controller.guards.halted
            or controller.journal.blocked
            or now < start + 60
        ):
            time.sleep(0 if wrote else 0.01)
            now += 0 if controller.guards.halted or backend.mirror.refresh() else 20
        store.release()


class Drill:
    def __init__(self, folder, stack):
        self.controllers, self.gateway = Product(folder / "controller"), Product(folder / "gateway")
        self.controllers.run("journal")  # makes its database
        self._stack, self._starts = stack, count(int(time.time()), 10_000)
        self._server = stack.enter_context(gateway_process(self.gateway))
        self.app = stack.enter_context(Application(self._server.url))
        self.wire = stack.enter_context(Wire(self._server.url))
        self.unjournalled = []  # writes that were on the wire with no committed intent
        self.struck = Counter()
        self.unfinished = 0

    def controller(self, lease=0.3, **options):
        arguments = (self.controllers.env, self.wire.url, next(self._starts), lease)
        process = PROCESSES.Process(target=control, args=arguments, kwargs=options, daemon=True)
        process.start()
        return process

    def offer(self, name):
        app = self.app
        app.offer(f"tenant/{name}", envelope=name)
        app.offer(f"envelope/{name}", cpu=1, max_cpu=4)
        app.offer(f"node/{name}", cpu=4, memory=1e9)
        app.offer(f"request/{name}", tenant=name, cpu=2, needs_placement=True)
        app.offer(f"dag/{name}", tenant=name, tasks=[{"name": "task", "cpu": 1}])

    def trial(self, number):
        """One controller meets a fault at one of its writes. Its successor must finish the work."""
        fault, nth, name = FAULTS[number % len(FAULTS)], number % WRITES_A_TRIAL, f"t{number}"
        self.offer(name)
        held, writes = [], count()

        def on_write(request):
            key = request.headers["Idempotency-Key"]
            if not self.controllers.query(
                f"SELECT 1 FROM controlplane_journalentry WHERE operation_id = '{key}'"
            ):
                self.unjournalled.append(key)
            if fault in SELF_KILLS or next(writes) != nth:
                return self.wire.send(request)
            held.append(request)
            return self._strike(fault, request, first)

        def deliver_late(request):  # between the successor's two reads, which is the worst moment
            if "/operations/" in request.path and held:
                self.wire.on_other = self.wire.send
                self.wire.send(held[0])
            return self.wire.send(request)

        self.wire.on_write = on_write
        self.wire.on_other = deliver_late if fault.endswith("late") else self.wire.send
        if fault in SELF_KILLS:
            first = self.controller(die_at=SELF_KILLS[fault], nth=nth)
        else:
            first = self.controller(die_at="fenced" if fault.endswith("before the fence") else None)
        first.join()
        killed = "kill" in fault and "gateway" not in fault
        self.struck[fault] += first.exitcode == (-signal.SIGKILL if killed else 0) and (killed or bool(held))
        successor = self.controller()
        successor.join(60)
        successor.kill()
        if held and "lands" not in fault:
            self.wire.send(held[0])  # lost, or answered before: either way it must change nothing now
        self.unfinished += successor.exitcode != 0 or not self.finish(name)

    def _strike(self, fault, request, controller):
        if fault.startswith("kill in flight"):
            controller.kill()
        if fault in (
            "drop the reply",
            "kill in flight, and the write lands",
            "kill the gateway before it replies",
        ):
            self.wire.send(request)
        if "gateway" in fault:
            self._server.kill()
            self._server.wait()
            port = self._server.url.rpartition(":")[2]
            self._server = self._stack.enter_context(gateway_process(self.gateway, port=port))

    def finish(self, name):
        """Whether all of a trial's work was decided. It is then cleared away."""
        app, requests = self.app, (f"request/{name}", f"request/{name}:task")
        admitted = [(app.read(key) or {}).get("entity", {}).get("state") == "admitted" for key in requests]
        done = all(admitted) and (app.read(f"pod/{name}") or {}).get("node") == name
        for key in (*requests, *(f"{kind}/{name}" for kind in ("dag", "node", "envelope", "tenant"))):
            app.delete(f"/resources/{key}")
        return done

    def findings(self):
        journal = dict(self.controllers.query("SELECT operation_id, state FROM controlplane_journalentry"))
        rows = self.gateway.query("SELECT key, write FROM gateway_idempotencyrecord WHERE state = 'applied'")
        effects = Counter(json.dumps(json.loads(write)["change"], sort_keys=True) for _, write in rows)
        verified = {key for key, state in journal.items() if state == "verified"}
        return {
            "duplicate effects": sum(effects.values()) - len(effects),
            "keys sent twice": len(self.wire.keys) - len(set(self.wire.keys)),
            "writes without a durable intent": len(self.unjournalled),
            "intents left open": sum(
                state in ("pending", "submitted", "unknown") for state in journal.values()
            ),
            "outcomes recorded wrongly": len(verified ^ {key for key, _ in rows}),
            "trials with work left undone": self.unfinished,
        }


@contextmanager
def running_drill(folder):
    PROCESSES.set_forkserver_preload([__name__, *SLOW_IMPORTS])
    with ExitStack() as stack:
        yield Drill(folder, stack)
