"""Sits between the product and the API server, and loses what it is told to lose."""

import threading
from contextlib import suppress
from enum import Enum, auto

import urllib3

from tests.lab.server import Server


class Fate(Enum):
    PASS = auto()
    DROP_REPLY = auto()  # the API server gets the request, and the client never hears
    DROP_REQUEST = auto()  # it is kept in `lost`, from where `send` can still deliver it late
    HANG = auto()  # the connection stays open and nothing comes


class Proxy(Server):
    """Use `cluster.kubeconfig(user, server=proxy.url)`. `rule(request)` gives a Fate, or a reply.

    A request has `command`, `path` and `body`. A reply is `(status, bytes)`.
    While `silent` is set, watches stay open and deliver nothing.
    """

    def __init__(self, cluster):
        super().__init__(cluster)
        self.rule = lambda request: Fate.PASS
        self.lost = []
        self.silent = False
        self._closed = threading.Event()
        self._pool = urllib3.PoolManager(ca_certs=cluster.ca, retries=False, maxsize=256)

    def __exit__(self, *_):
        self._closed.set()
        super().__exit__()

    def send(self, request):
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type", "User-Agent")}
        return self._pool.request(
            request.command,
            self.cluster.server + request.path,
            body=request.body or None,
            headers={name: value for name, value in headers.items() if value},
            preload_content=False,
        )

    def answer(self, request):
        request.close_connection = True  # unless a whole reply gets through
        with suppress(urllib3.exceptions.HTTPError):
            match self.rule(request):
                case Fate.DROP_REQUEST:
                    self.lost.append(request)
                case Fate.DROP_REPLY:
                    self.send(request).read()
                case Fate.HANG:
                    self._closed.wait()
                case (status, body):
                    request.reply(status, body)
                    request.close_connection = False
                case _:
                    self._relay(self.send(request), request)

    def _relay(self, reply, request):
        if "watch=" not in request.path or reply.status != 200:
            request.reply(reply.status, reply.data)
            request.close_connection = False
            return
        request.send_response(200)
        request.send_header("Transfer-Encoding", "chunked")
        request.end_headers()
        muted = False
        for chunk in reply.stream():
            if not (muted := muted or self.silent):
                request.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        if muted or self.silent:
            self._closed.wait()
        request.wfile.write(b"0\r\n\r\n")
        request.close_connection = False
