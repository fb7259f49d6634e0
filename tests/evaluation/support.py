import asyncio
import threading
from contextlib import contextmanager

from aiohttp import web

from controlplane.adapters.tables import Source
from evaluation.evaluator.files import evaluate_files
from evaluation.evaluator.registration import Frozen, Played, Registration

HEADER = "request_id,tenant,offered_at,finished_at,status"
SMALL = """
name: small
duration: 20m
nodes: [{name: node, count: 3}]
tenants: [{name: shop}]
services:
  - {name: web, tenant: shop, load: {rate: 200, spikes: [{at: 1m, duration: 1m, factor: 2}]}}
faults:
  - {kind: crash-loop, service: web, at: 5m, share: 0.7}
"""


def write(path, *lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def evaluate(path, accounting=None, **options):
    return evaluate_files(Source(path), 0.5, Source(accounting) if accounting else None, **options)[0]


def traffic(rates=(100.0,), step=0.2):
    return Played(
        name="steady",
        synthetic=True,
        step=step,
        rates=rates,
        latency_slo=60.0,
        timeout=60.0,
        capacity="one server",
        faults="none",
    )


def registration(seeds=10, primary="good_share", margin=0.0, guards=None):
    return Registration(
        name="test",
        candidate=Frozen(name="new", code="outside"),
        baseline=Frozen(name="old", code="outside"),
        workload=traffic(),
        primary=primary,
        margin=margin,
        guards=guards or {},
        seeds=tuple(range(seeds)),
    )


@contextmanager
def serving(handler):
    """Yields the address of a real HTTP server on loopback."""
    loop = asyncio.new_event_loop()

    async def start():
        runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    runner = loop.run_until_complete(start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
