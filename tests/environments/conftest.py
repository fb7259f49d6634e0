import threading
from contextlib import contextmanager

import pytest
import uvicorn

from tests.support.programs import free_port, wait_for


@contextmanager
def _serving(application):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(application, port=port, log_level="error", lifespan="off"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        wait_for(lambda: server.started, "the server")
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture(scope="session")
def serving():
    """`with serving(asgi_application) as url`, on a loopback port."""
    return _serving
