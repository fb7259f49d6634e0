"""No container engine runs here, so the files are validated, and their commands are run as processes."""

import json
import subprocess
from contextlib import ExitStack

import click
import httpx
import pytest
import yaml

from controlplane.commands import cli
from tests.support.product import ROOT, Product
from tests.support.programs import free_port, listening, require, wait_for
from tests.support.services import postgres, redis

SECRETS = {"POSTGRES_PASSWORD": "chosen", "SECRET_KEY": "0123456789abcdef" * 4}
WRITES = {"create", "update", "patch", "delete", "deletecollection", "*"}


def compose(**variables):
    command = [require("docker-compose"), "--env-file", "/dev/null", "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def chart(namespace, *values):
    settings = [word for value in ("image=example.test/orchestrator:1", *values) for word in ("--set", value)]
    command = [require("helm"), "template", ROOT / "deploy/chart", "--namespace", namespace, *settings]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def pods_of(rendered):
    objects = filter(None, yaml.safe_load_all(rendered))
    pods = [one["spec"]["template"]["spec"] for one in objects if one["kind"] == "Deployment"]
    return {pod["containers"][0]["name"]: pod for pod in pods}


def test_compose_has_no_default_secret_and_publishes_only_on_loopback():
    assert "required variable" in compose().stderr
    services = json.loads(compose(**SECRETS).stdout)["services"]
    assert [port["host_ip"] for one in services.values() for port in one.get("ports", [])] == ["127.0.0.1"]
    assert all(one["healthcheck"]["test"] for one in services.values())


def test_the_compose_commands_finish_a_run_on_postgresql_and_redis(tmp_path):
    services, port = json.loads(compose(**SECRETS).stdout)["services"], free_port()
    with ExitStack() as stack:
        addresses = {
            "DATABASE_URL": stack.enter_context(postgres()).url,
            "REDIS_URL": stack.enter_context(redis()).url,
            "LOG_FORMAT": "json",
        }
        products = {
            name: Product(tmp_path / name, **services[name]["environment"] | addresses)
            for name in ("web", "control", "jobs")
        }
        check = services["jobs"]["healthcheck"]["test"][2:]
        assert "no worker" in products["jobs"].refusal(*check)
        for name, product in products.items():  # together, so that they race to migrate
            words = [word.replace("0.0.0.0", "127.0.0.1") for word in services[name]["command"]]
            words += ["--port", port] if name == "web" else []
            stack.enter_context(product.process(*words))
        token = products["web"].run("token").stdout.strip()
        wait_for(lambda: listening(port))
        headers = {"Authorization": f"Token {token}"}
        api = stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=90)
        )
        assert api.get("/readyz").is_success
        run = api.post(
            "/api/v1/runs/", json={"kind": "simulate", "options": {"scenario": "crash-loop"}}
        ).json()
        wait_for(lambda: api.get(f"/api/v1/runs/{run['id']}/").json()["state"] == "finished", every=0.5)
        for name in ("control", "jobs"):
            wait_for(lambda name=name: not products[name].run(*check, check=False).returncode)


def test_the_deployment_checks_are_clean_behind_tls(tmp_path):
    product = Product(tmp_path, BEHIND_TLS="1", ALLOWED_HOSTS="scaling.example")
    assert "no issues" in product.run("check", "--deploy", "--fail-level", "WARNING").stdout


def test_the_chart_can_write_nothing_by_default():
    objects = [one for one in yaml.safe_load_all(chart("ops")) if one]
    verbs = {verb for one in objects for rule in one.get("rules", []) for verb in rule["verbs"]}
    assert verbs and not verbs & WRITES
    assert pods_of(chart("ops"))["controller"]["containers"][0]["args"] == ["control", "--in-cluster"]


@pytest.mark.parametrize("control", [False, True])
def test_the_api_server_accepts_the_chart_and_the_product_accepts_its_commands(lab, namespace, control):
    values = [f"controller.controlNamespaces={{{namespace.name}}}", "controller.prometheus=http://p:9090"]
    rendered = chart(namespace.name, *(values if control else []))
    lab.cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-", stdin=rendered)
    pods = pods_of(rendered)
    assert {name: pod.get("serviceAccountName") for name, pod in pods.items()} == {
        "controller": "actuator" if control else "collector",
        "worker": "collector",
        "web": None,
    }
    for name, command in ("controller", "control"), ("worker", "worker"):
        assert pods[name]["containers"][0]["livenessProbe"]["exec"]["command"][1:] == [command, "--check"]
    for pod in pods.values():
        name, *arguments = pod["containers"][0]["args"]
        cli.get_command(click.Context(cli), name).make_context(name, arguments)
