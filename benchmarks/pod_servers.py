"""The service of the measured experiment: a real HTTP server for each pod, and a balancer for each workload.

A pod works on one request at a time, by sleeping, lets a few wait, and refuses the rest. It burns no CPU,
so what it reports as CPU is a fixed charge for each request that reached it. All of it is on loopback.
"""

import asyncio
import time
from collections import defaultdict, deque
from multiprocessing.connection import Connection

import aiohttp
import uvloop
from aiohttp import web

SERVICE_TIME, WAITING_ROOM = 0.2, 2
POD_RPS = 1 / SERVICE_TIME
FULL = 0.8  # cores at POD_RPS, of a request and a limit of one
CPU_WINDOW = 1.0


async def listen(handler) -> tuple[web.ServerRunner, str]:
    runner = web.ServerRunner(web.Server(handler, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    return runner, f"http://127.0.0.1:{runner.addresses[0][1]}/"


class Pod:
    def __init__(self) -> None:
        self.in_flight = 0  # as its balancer counts them
        self.chosen_at = 0.0
        self._free_at = 0.0
        self._arrivals: deque[float] = deque(maxlen=100)

    async def start(self) -> None:
        self._runner, self.url = await listen(self._answer)

    async def stop(self) -> None:
        while self.in_flight:
            await asyncio.sleep(SERVICE_TIME)
        await self._runner.cleanup()

    def cores(self) -> float:
        recent = sum(at > time.monotonic() - CPU_WINDOW for at in self._arrivals)
        return min(1.0, FULL * recent / CPU_WINDOW / POD_RPS)

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        now = time.monotonic()
        self._arrivals.append(now)
        if self._free_at - now > WAITING_ROOM * SERVICE_TIME:
            return web.Response(status=503)
        self._free_at = max(self._free_at, now) + SERVICE_TIME
        await asyncio.sleep(self._free_at - now)
        return web.Response(text="ok")


class Farm:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._pods: defaultdict[str, dict[str, Pod]] = defaultdict(dict)
        self._stopping: set[asyncio.Task[None]] = set()

    async def balancer(self, workload: str) -> str:
        pods = self._pods[workload]

        async def forward(request: web.BaseRequest) -> web.Response:
            if not pods:
                return web.Response(status=503)
            pod = min(pods.values(), key=lambda one: (one.in_flight, one.chosen_at))
            pod.in_flight, pod.chosen_at = pod.in_flight + 1, time.monotonic()
            try:
                async with self._session.get(pod.url) as reply:
                    return web.Response(status=reply.status, body=await reply.read())
            finally:
                pod.in_flight -= 1

        return (await listen(forward))[1]

    async def start(self, workload: str, name: str) -> None:
        pod = Pod()
        await pod.start()
        self._pods[workload][name] = pod

    async def stop(self, workload: str, name: str) -> None:
        """It gets no more requests, and answers those that it has."""
        task = asyncio.create_task(self._pods[workload].pop(name).stop())
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)

    async def cores(self, workload: str) -> dict[str, float]:
        return {name: pod.cores() for name, pod in self._pods[workload].items()}


def serve(orders: Connection) -> None:
    """Carries out each order, a method of Farm with its arguments, until the other end closes."""

    async def obey() -> None:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            farm = Farm(session)
            while True:
                try:
                    method, *arguments = await asyncio.to_thread(orders.recv)
                except EOFError:
                    return
                orders.send(await getattr(farm, method)(*arguments))

    uvloop.run(obey())
