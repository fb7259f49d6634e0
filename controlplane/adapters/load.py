"""An open-loop load generator: each request leaves at its time, whatever became of the ones before.

A request's clock starts when it was due, not when it left. So neither a slow service nor a slow
generator can hide a delay by putting off the next request.
"""

import asyncio
import errno
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import aiohttp
import numpy as np
from numpy.typing import NDArray

MAX_IN_FLIGHT = 10_000
NOT_SENT = "not-sent"
_OUR_LIMITS = {errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL}

# The request's number, when it was offered, when it ended (None: never), and its status.
Record = Callable[[int, float, float | None, str], None]


@dataclass(frozen=True)
class Target:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None


@dataclass(frozen=True)
class Schedule:
    """Arrivals at a rate that is constant within each step. One seed gives one schedule."""

    rates: Sequence[float]
    step: float
    seed: int
    even: bool = False  # evenly spaced from a random phase, and not a Poisson process

    @property
    def planned(self) -> int:
        return int(self._counts(np.random.default_rng(self.seed)).sum())

    def __iter__(self) -> Iterator[float]:
        random = np.random.default_rng(self.seed)
        for index, count in enumerate(self._counts(random)):
            within = (
                (np.arange(count) + random.random()) / count if self.even else np.sort(random.random(count))
            )
            yield from ((index + within) * self.step).tolist()

    def _counts(self, random: np.random.Generator) -> NDArray[np.int64]:
        expected = np.multiply(self.rates, self.step)
        if self.even:  # fractions carry over, so that a rate below one a step still sends its requests
            counts = np.diff((np.cumsum(expected) + random.random()).astype(np.int64), prepend=0)
        else:
            counts = random.poisson(expected)
        return np.asarray(counts, np.int64)


class Generator:
    def __init__(self, target: Target, timeout: float, record: Record) -> None:
        self._target, self._timeout, self._record = target, timeout, record
        self._lags: Counter[int] = Counter()  # by millisecond
        self._flying: dict[int, float] = {}  # when each was due
        self._epoch = time.time() - time.monotonic()  # a step of the wall clock must not bend a latency

    @property
    def lag(self) -> float:
        """The 99th percentile of the seconds by which a request left late."""
        if not self._lags:
            return 0.0
        weights = list(self._lags.values())
        return float(np.quantile(list(self._lags), 0.99, weights=weights, method="inverted_cdf")) / 1000

    async def play(self, arrivals: Iterable[float]) -> None:
        """Records every request that fell due exactly once, even when it is cancelled."""
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            middlewares=[_send_once],
        ) as session:
            began = self._now()
            try:
                async with asyncio.TaskGroup() as tasks:
                    for number, offset in enumerate(arrivals, 1):
                        due = began + offset
                        while (wait := due - self._now()) > 0:
                            await asyncio.sleep(wait)
                        if len(self._flying) >= MAX_IN_FLIGHT:
                            self._record(number, due, None, NOT_SENT)
                        else:
                            self._flying[number] = due
                            tasks.create_task(self._offer(session, number, due))
                        await asyncio.sleep(0)
            finally:
                for number, due in self._flying.items():
                    self._record(number, due, None, "unfinished")

    async def _offer(self, session: aiohttp.ClientSession, number: int, due: float) -> None:
        target, lag = self._target, self._now() - due
        self._lags[int(1000 * lag)] += 1
        try:
            async with (
                asyncio.timeout(self._timeout - lag),
                session.request(
                    target.method, target.url, headers=target.headers, data=target.body, allow_redirects=False
                ) as reply,
            ):
                async for _ in reply.content.iter_any():
                    pass
            status = str(reply.status)
        except TimeoutError:
            status = "timeout"
        except (aiohttp.ClientError, OSError) as error:
            status = NOT_SENT if getattr(error, "errno", None) in _OUR_LIMITS else "error"
        del self._flying[number]
        self._record(number, due, None if status in ("timeout", NOT_SENT) else self._now(), status)

    def _now(self) -> float:
        return self._epoch + time.monotonic()


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp repeats a GET whose connection broke, which would hide the failure from the ledger."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(str(error)) from error
