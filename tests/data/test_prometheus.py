import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from controlplane.adapters.prometheus.client import (
    Credentials,
    Prometheus,
    Refused,
    Unreachable,
    any_of,
    quote,
)
from controlplane.adapters.prometheus.history import open_window, read_history
from controlplane.contracts.durations import parse_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.options import parse_options
from controlplane.contracts.options.replay import Options
from tests.data import planted
from tests.data.files import said
from tests.data.planted import CHECKOUT, END, UNCOUNTED, UNTIL, WASTEFUL
from tests.support.programs import wait_for
from tests.support.prometheus import running_prometheus, samples

PASSWORD, PASSWORD_HASH = "s3cret/p@ss", "$2b$04$oJFPL8XysolxyNKnjM/9R.FfjsrAyQSMZHF8JXlurnM4M3k5OG.2S"
SITE = "rps{site=" + quote('a"b\\c.d') + "}"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with running_prometheus(tmp_path_factory.mktemp("prometheus"), planted.history()) as url:
        yield url


def fetch(url, own_address=True, **values):
    options = Options(prometheus=url, until=UNTIL, **values)
    with open_window(options, own_address=own_address) as window:
        return read_history(window, options, options.workload)


@contextmanager
def answering(status, body):
    """A server with one answer (none if `status` is None), which lists the credentials that it is sent."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"]))
            if status:
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


@pytest.mark.parametrize("query", [SITE, "sum(rate(served_total[119s]))"])
def test_fourteen_days_come_back_whole_and_on_time(url, query):
    trace = fetch(url, query=query).trace
    assert (trace.start, trace.step) == (CHECKOUT.times[0], 60)
    np.testing.assert_allclose(trace.rates, CHECKOUT.load[:-1])


def test_the_replay_equals_that_of_the_same_data_as_csv(url, product, tmp_path):
    rows = (f"{time},{60 * rate}\n" for time, rate in zip(CHECKOUT.times[:-1], CHECKOUT.load, strict=False))
    (tmp_path / "same.csv").write_text("timestamp,requests\n" + "".join(rows))
    common = ("--no-save", "--warmup", "330h", "--pod-rps", 10)
    served = product.json("replay", "--prometheus", url, "--query", SITE, "--until", UNTIL, *common)
    filed = product.json("replay", tmp_path / "same.csv", *common)
    assert served["setup"]["trace_digest"] == filed["setup"]["trace_digest"]
    assert served["outcomes"] == filed["outcomes"]


@pytest.mark.parametrize("truth", [CHECKOUT, WASTEFUL], ids=lambda truth: truth.name)
def test_it_finds_the_planted_capacity_start_up_and_replicas(url, truth):
    history = fetch(url, workload=f"shop/{truth.name}", since=f"{truth.hours}h")
    assert history.settings.pod_rps == pytest.approx(truth.pod_rps, rel=0.1)
    assert parse_duration(history.settings.startup) == pytest.approx(truth.startup, rel=0.1)
    assert np.mean(history.trace.rates) == pytest.approx(truth.load.mean(), rel=0.01)
    np.testing.assert_array_equal(history.trace.replicas, truth.pods[: -1 : 60 // truth.scrape])
    assert "Fit: load and pods explain" in said(history.trace)


def test_the_users_own_figures_and_query_win(url):
    query = 'sum(rate(http_requests_total{namespace="$namespace",pod=~"$pods"}[1m]))'
    history = fetch(url, workload="shop/checkout-api", query=query, pod_rps=7, startup="60s")
    assert (history.settings.pod_rps, history.settings.startup) == (7, "60s")
    assert np.mean(history.trace.rates) == pytest.approx(WASTEFUL.load.mean(), rel=0.01)
    assert "Partial: only 6 h of the 14 d has data" in said(history.trace)


@pytest.mark.parametrize(
    ("name", "why"), [("worker", "usual request counters"), ("reports", "does not follow")]
)
def test_cpu_stands_in_where_requests_say_nothing(url, name, why):
    history = fetch(url, workload=f"shop/{name}", since="6h")
    assert why in said(history.trace)
    assert history.settings.pod_rps == 800 * UNCOUNTED.cores


def test_nan_values_are_gaps(url):
    trace = fetch(url, query="spoiled", since="1h").trace
    assert np.flatnonzero(np.isnan(trace.rates)).tolist() == [20, 21, 22, 23, 24]
    assert "NaN: 5 values" in said(trace)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"query": "absent_metric"}, "the answer is empty"),
        ({"query": "0 * served_total / 0"}, "NaN or infinite"),
        ({"query": "sum("}, r"refused the query \(HTTP 400\).*parse error"),
        ({"query": "rps"}, "2 series"),
        ({"query": "sum(served_total)"}, "a counter"),
        ({"query": "increase(served_total[5m])"}, r"use rate\(\)"),
        ({"query": "-spoiled"}, "negative"),
        ({"workload": "shop/cart"}, "the namespace has 'bare', 'checkout'"),
        ({"workload": "bank/cart"}, "no Deployment or StatefulSet"),
        ({"workload": "shop/bare"}, "no CPU usage"),
        ({"workload": "shop/reports", "query": SITE}, "cannot be estimated"),
    ],
)
def test_it_says_what_is_wrong_with_an_answer(url, values, cause):
    with pytest.raises(InputError, match=cause):
        fetch(url, since="6h", **values)


def test_label_values_stay_text(url):
    with Prometheus(url) as server:
        pattern = any_of(['a"b\\c.d', '"} or rps #'])
        assert len(server.query(f"rps{{site=~{pattern}}}", END).series) == 1
        states = [server.query(query, END).state for query in ("rps", "none", "0/0")]
    assert states == ["complete", "empty", "nan"]


def test_a_partial_answer_is_called_partial(tmp_path):
    load = [samples("rps", {}, CHECKOUT.times[-61:], CHECKOUT.load[-61:])]
    with answering(500, "the store is down") as (store, _):
        config = {"remote_read": [{"url": store, "read_recent": True}]}
        with running_prometheus(tmp_path, load, config=config) as url:
            assert "Partial: Prometheus warned" in said(fetch(url, query="rps", since="1h").trace)


def test_a_password_works_and_is_never_kept(tmp_path, product):
    load = [samples("rps", {}, CHECKOUT.times[-61:], CHECKOUT.load[-61:])]
    with running_prometheus(
        tmp_path / "server", load, web={"basic_auth_users": {"ada": PASSWORD_HASH}}
    ) as url:
        with pytest.raises(Refused, match=r"HTTP 401.*PROMETHEUS_TOKEN"):
            fetch(url, query="rps")
        with (
            pytest.raises(Refused, match="not accepted"),
            Prometheus(url, Credentials("", "ada", "x")) as server,
        ):
            server.query("rps")
        login = url.replace("//", "//ada:s3cret%2Fp%40ss@")
        done = product.run(
            "replay", "--prometheus", login, "--query", "rps", "--until", UNTIL, "--policy", "hpa"
        )
    kept = (
        done.stdout + done.stderr + str([product.query(f"SELECT * FROM {name}") for name in product.tables()])
    )
    assert url in kept and "s3cret" not in kept


def test_a_token_goes_only_to_its_own_server_and_into_no_message(monkeypatch):
    monkeypatch.setenv("PROMETHEUS_TOKEN", "t0ken")
    with answering(422, json.dumps({"status": "error", "error": "bad t0ken"})) as (url, heard):
        with pytest.raises(Refused):
            fetch(url, own_address=False, query="rps")
        monkeypatch.setenv("PROMETHEUS_URL", url)
        with pytest.raises(Refused, match=r"bad \*\*\*$"):
            fetch(url, own_address=False, query="rps")
    assert heard == [None, "Bearer t0ken"]
    assert "t0ken" not in repr(Credentials.from_environment())


@pytest.mark.parametrize(("status", "error"), [(None, Unreachable), (200, Refused), (307, Refused)])
def test_another_service_is_not_taken_for_prometheus(status, error):
    with answering(status, "<html>private</html>") as (url, heard), pytest.raises(error) as caught:
        fetch(url, query="rps")
    assert "private" not in str(caught.value) and len(heard) == 1


def result_of(server, kind, options):
    started = server.api.post(
        "/api/v1/runs/", json={"kind": kind, "options": options | {"policy": ["fixed"]}}
    )
    assert started.is_success, started.text
    address = f"/api/v1/runs/{started.json()['id']}/"
    wait_for(lambda: server.api.get(address).json()["state"] not in ("queued", "running"), "the run")
    return server.api.get(address).json()["result"]


def test_the_command_and_the_api_rank_a_namespace_alike(url, product):
    options = {"prometheus": url, "since": "6h", "until": UNTIL}
    flags = (f"--{name}={value}" for name, value in options.items())
    printed = product.json("replay", "--no-save", "--namespace=shop", "--policy=fixed", *flags)
    with product.serve() as server:
        stored = result_of(server, "savings", options | {"namespace": "shop"})
        single = result_of(server, "replay", options | {"workload": "shop/checkout-api"})
    assert single["outcomes"][-1]["policy"] == "actual"
    assert single["outcomes"][-1]["mean_pods"] == stored["ranking"][0]["actual_pods"]
    children = product.query("SELECT id FROM controlplane_run WHERE parent_id IS NOT NULL")
    assert sorted(one["run"] for one in stored["ranking"]) == sorted(child for (child,) in children)
    assert [one | {"run": None} for one in stored["ranking"]] == printed["ranking"]
    saved = [one["saved_a_month"] for one in printed["ranking"]]
    assert len(saved) == 4 and saved == sorted(saved, reverse=True)
    assert printed["ranking"][0]["workload"] == "shop/checkout-api"
    assert [one["workload"] for one in printed["skipped"]] == ["shop/bare"]


@pytest.mark.parametrize(
    ("kind", "values", "cause"),
    [
        ("replay", {}, "either a trace or"),
        ("replay", {"prometheus": "http://p"}, "needs a query"),
        ("replay", {"prometheus": "http://a:b@p", "query": "x"}, "password"),
        ("replay", {"prometheus": "http://p", "workload": 'a"/b'}, "namespace/name"),
        ("replay", {"prometheus": "http://p", "query": "x", "since": "9999d"}, "400d"),
        ("replay", {"prometheus": "http://p", "query": "x", "step": "1s"}, "longer step"),
        ("replay", {"prometheus": "http://p", "query": "x", "until": "noon"}, "until must be"),
        ("savings", {"prometheus": "http://p", "namespace": "a", "query": "x"}, "workloads apart"),
    ],
)
def test_options_that_make_no_sense_are_refused(kind, values, cause):
    with pytest.raises(InputError, match=cause):
        parse_options(kind, values)
