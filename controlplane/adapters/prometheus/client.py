"""The Prometheus HTTP API. A refusal raises; an empty, NaN or warned answer is returned as what it is."""

import base64
import json
import os
import re
import ssl
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

import httpx
import msgspec
import numpy as np

from controlplane.adapters.prometheus.answers import Answer, Envelope, TimeSeries
from controlplane.contracts.addresses import web_address
from controlplane.contracts.errors import InputError

MAX_POINTS = 11_000  # the server's limit for one series in one range query
MAX_ANSWER_BYTES = 128 * 2**20
MAX_SAMPLES = 20_000_000  # in all the parts of one range query


class PrometheusError(InputError):
    """There is no answer. The message never holds a credential."""


class Unreachable(PrometheusError):
    """No connection, or no reply in time."""


class Refused(PrometheusError):
    """The server replied, but with an error."""


@dataclass(frozen=True)
class Credentials:
    token: str = field(default="", repr=False)
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        names = ("PROMETHEUS_TOKEN", "PROMETHEUS_USERNAME", "PROMETHEUS_PASSWORD")
        return cls(*(os.environ.get(name, "").strip("\r\n") for name in names))

    @property
    def header(self) -> str:
        if self.token:
            return f"Bearer {self.token.strip()}"
        if self.username:
            return "Basic " + base64.b64encode(f"{self.username}:{self.password}".encode()).decode()
        return ""


def split_url(url: str) -> tuple[str, Credentials | None]:
    """The address that is safe to store and show, and the user and password that were written into it."""
    parts = web_address(url.strip())
    if (
        parts is None or parts.query or parts.fragment or "@" in parts.path
    ):  # not echoed: it may hold a password
        raise InputError("the Prometheus address must look like https://host:9090, with no ? or # part")
    login = (
        Credentials("", unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    )
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}", login


def quote(value: str) -> str:
    """A PromQL string literal, quotes included: f'up{{job={quote(job)}}}'."""
    return json.dumps(value, ensure_ascii=False)


def escape_regex(value: str) -> str:
    """A pattern for `=~` that matches just this text. It still needs `quote`."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value)


def any_of(values: Iterable[str]) -> str:
    """A quoted pattern that matches exactly these values: f'up{{job=~{any_of(jobs)}}}'."""
    return quote("|".join(map(escape_regex, values)))


class Prometheus:
    def __init__(self, url: str, credentials: Credentials | None = None, *, timeout: float = 60.0) -> None:
        self.url, login = split_url(url)
        credentials = login or credentials or Credentials()
        header = credentials.header
        if not (header.isascii() and header.isprintable()):
            raise InputError("the Prometheus token holds characters that a token cannot have")
        self._secrets = [s for s in (header.partition(" ")[2], credentials.password) if s]
        # Redirects are not followed, so the credentials go to this address and nowhere else.
        self._http = httpx.Client(
            headers={"Authorization": header} if header else {},
            timeout=timeout,
            verify=ssl.create_default_context(),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def query(self, expression: str, at: float | None = None) -> Answer:
        return self._ask("query", {"query": expression} | ({} if at is None else {"time": f"{at:.3f}"}))

    def query_range(
        self,
        expression: str,
        start: float,
        end: float,
        step: float,
        progress: Callable[[float], None] | None = None,
    ) -> Answer:
        """Values at start, start + step, ... up to end. A time without a value is left out."""
        points = int((end - start) // step) + 1
        pieces: dict[frozenset[tuple[str, str]], list[TimeSeries]] = {}
        warnings: dict[str, None] = {}
        samples = 0
        for first in range(0, points, MAX_POINTS):
            last = min(first + MAX_POINTS, points) - 1
            window = {"start": start + first * step, "end": start + last * step, "step": step}
            part = self._ask(
                "query_range", {"query": expression} | {k: f"{v:.3f}" for k, v in window.items()}
            )
            warnings |= dict.fromkeys(part.warnings)
            for series in part.series:
                pieces.setdefault(frozenset(series.labels.items()), []).append(series)
                samples += len(series.times)
            if samples > MAX_SAMPLES:
                raise Refused(f"the query returns more than {MAX_SAMPLES:,} samples; wrap it in sum(...)")
            if progress:
                progress((last + 1) / points)
        return Answer(tuple(map(_join, pieces.values())), tuple(warnings))

    def _ask(self, endpoint: str, form: dict[str, str]) -> Answer:
        body = bytearray()
        try:
            with self._http.stream("POST", f"{self.url}/api/v1/{endpoint}", data=form) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_ANSWER_BYTES:
                        raise Refused(
                            f"the answer is over {MAX_ANSWER_BYTES >> 20} MB; wrap the query in sum(...)"
                        )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = self._shown(str(error)) or type(error).__name__
            raise Unreachable(f"Prometheus at {self.url} did not answer: {cause}") from None
        status = response.status_code
        if status in (401, 403):
            advice = (
                "the credentials were not accepted"
                if self._http.headers.get("Authorization")
                else "set PROMETHEUS_TOKEN, or PROMETHEUS_USERNAME and PROMETHEUS_PASSWORD"
            )
            raise Refused(f"Prometheus at {self.url} refused access (HTTP {status}): {advice}")
        try:
            envelope = msgspec.json.decode(body, type=Envelope)
            answer = envelope.answer()
        except ValueError, RecursionError:
            # The body is not repeated: it comes from some other service, and may be private.
            raise Refused(f"{self.url} did not answer as the Prometheus API does (HTTP {status})") from None
        if envelope.status == "error" or status != 200:
            raise Refused(f"Prometheus refused the query (HTTP {status}): {self._shown(envelope.error)}")
        return Answer(answer.series, tuple(map(self._shown, answer.warnings)))

    def _shown(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join(text.split())[:300]


def _join(parts: list[TimeSeries]) -> TimeSeries:
    times, values = np.concatenate([p.times for p in parts]), np.concatenate([p.values for p in parts])
    return TimeSeries(parts[0].labels, times, values)
