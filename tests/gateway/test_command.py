import ssl
import subprocess

from tests.gateway.support import TOKEN, Application, gateway_process
from tests.lab.certificates import issue


def test_it_serves_https_and_keeps_the_token_out_of_its_log_and_records(product, tmp_path):
    issue(tmp_path, "server", issue(tmp_path, "ca"))
    product.env["LOG_LEVEL"] = "debug"
    tls = ("--tls-cert", tmp_path / "server.crt", "--tls-key", tmp_path / "server.key")
    with gateway_process(product, *tls, stderr=subprocess.PIPE) as gateway:
        with Application(gateway.url, verify=ssl.create_default_context(cafile=tmp_path / "ca.crt")) as app:
            app.offer("envelope/e", cpu=1, max_cpu=2)
            assert app.decide("envelope/e", "set-envelope", before=1, cpu=2).is_success
        gateway.terminate()
        with gateway.stderr:
            log = gateway.stderr.read()
    assert gateway.url.startswith("https://") and log and TOKEN not in log
    assert not any(TOKEN.encode() in path.read_bytes() for path in product.home.iterdir())


def test_it_refuses_bad_options_in_one_line(product):
    assert "--kubeconfig" in product.refusal("gateway", "--namespace", "shop")
    product.env["GATEWAY_TOKEN"] = "short"
    assert "GATEWAY_TOKEN must have 16" in product.refusal("gateway", "--port", 0)
