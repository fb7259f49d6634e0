"""A real Prometheus on a free loopback port, with a planted history and optional live targets."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

import httpx

from tests.support.programs import require


def samples(name, labels, times, values):
    """OpenMetrics lines for one series. Times are Unix seconds, in rising order."""
    series = name + "{" + ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items()) + "}"
    return "".join(f"{series} {float(v)!r} {t}\n" for t, v in zip(times, values, strict=True))


@contextmanager
def running_prometheus(folder, history=(), targets=(), web=None, config=None):
    """Yields the server's URL.

    `history` is an iterable of `samples(...)`. `targets` are "127.0.0.1:port" exporters, scraped each second
    with their own labels kept. `web` is the web configuration (users), and `config` adds to the main one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if text := "".join(history):
        (folder / "history.om").write_text(text + "# EOF\n")
        backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=10000h"]
        subprocess.run(
            [require("promtool"), *backfill, "history.om", "data"],
            cwd=folder,
            check=True,
            capture_output=True,
        )
    job = {"job_name": "lab", "honor_labels": True, "static_configs": [{"targets": list(targets)}]}
    main = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]} | (config or {})
    (folder / "main.yml").write_text(json.dumps(main))
    (folder / "web.yml").write_text(json.dumps(web or {}))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = ["--config.file=main.yml", "--web.config.file=web.yml", f"--web.listen-address={address}"]
    flags += ["--storage.tsdb.path=data", "--storage.tsdb.retention.time=20y"]
    log = folder / "prometheus.log"
    with log.open("w") as output:
        server = subprocess.Popen([require("prometheus"), *flags], cwd=folder, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not ("Server is ready" in log.read_text() and _listens(address)):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield f"http://{address}"
    finally:
        server.kill()
        server.wait()


def _listens(address):
    try:
        return httpx.get(f"http://{address}/-/ready", trust_env=False).status_code in (200, 401)
    except httpx.TransportError:
        return False
