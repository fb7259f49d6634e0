"""`adopt` and `release`, and the mistakes that people make with the three commands."""

import json
import socket

import pytest
from click.testing import CliRunner

from controlplane.adapters.kubernetes.annotations import MODE
from controlplane.commands import cli
from controlplane.contracts.errors import InputError
from tests.cluster.rig import changes, controlled
from tests.lab import objects
from tests.lab.proxy import Fate
from tests.support.programs import wait_for

HPAS = "horizontalpodautoscalers"


def run(*arguments):
    """In this process, where no database is open: neither command may need one."""
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def command(lab, shop):
    def call(verb, *flags, name="web", server=None):
        return run(verb, f"{shop.name}/{name}", "--kubeconfig", lab.cluster.kubeconfig(server=server), *flags)

    return call


def settings(shop):
    hpa, deployment = shop.get(HPAS, "web"), shop.get("deployments", "web")
    return hpa["spec"], hpa["metadata"].get("annotations"), deployment["metadata"]["annotations"].get(MODE)


def test_an_hpa_is_steered_and_then_restored_exactly(shop, start, command):
    shop.deploy("web", 4)
    shop.load("web", 2.0)
    hpa = objects.hpa("web", target=50, fewest=2, behavior={"scaleDown": {"stabilizationWindowSeconds": 0}})
    memory = {"name": "memory", "target": {"type": "AverageValue", "averageValue": "1Gi"}}
    hpa["spec"]["metrics"].append({"type": "Resource", "resource": memory})
    shop.create(HPAS, {**hpa, "metadata": {"name": "web", "annotations": {"team": "shop"}}})
    before = settings(shop)

    plan = command("adopt")
    assert "- minReplicas: 2" in plan and "averageUtilization: 80" in plan and "Nothing was changed" in plan
    assert settings(shop) == before
    command("adopt", "--yes")
    assert "already adopted" in command("adopt", "--yes")
    assert settings(shop)[0]["metrics"][1] == before[0]["metrics"][1]

    rig = start()
    shop.load("web", 0.1)
    rig.until(lambda: shop.replicas("web") == 2, seconds=60)
    rig.run(minutes=10, every=60)
    assert rig.service().has_net and rig.service().replicas == 2
    assert {one["objectRef"]["resource"] for one in changes(shop)} == {HPAS}
    shop.load("web", 5.0)
    rig.until(lambda: settings(shop)[0]["minReplicas"] >= 7)

    assert "Nothing was changed" in command("release") and settings(shop) != before
    assert json.loads(command("release", "--yes", "--json"))["done"]
    rig.run(minutes=1)
    assert settings(shop) == before and rig.service().scaler == "HPA web"
    assert "is not adopted" in command("release", "--yes")


def test_a_net_is_made_where_there_is_no_hpa_and_works_beside_a_bare_sidecar(shop, command):
    containers = [objects.container(), objects.container("proxy", None)]
    shop.deploy("web", 2, controlled(max_replicas=9), containers=containers)
    command("adopt", "--yes")
    shop.load("web", 30.0)
    wait_for(lambda: shop.replicas("web") == 9)
    command("release", "--yes")
    assert not shop.api.list(HPAS, shop.name)
    assert shop.get("deployments", "web")["metadata"]["annotations"][MODE] == "control"


def test_the_utilization_given_to_adopt_is_our_full_pod_and_release_keeps_a_pause(shop, start, command):
    shop.deploy("web", 2, controlled())
    command("adopt", "--yes", "--utilization", 60)
    shop.patch("deployments", "web", {"metadata": {"annotations": controlled(mode="paused")}})
    rig = start()
    rig.step()
    assert rig.service().pod_capacity == 0.6
    command("release", "--yes")
    assert shop.get("deployments", "web")["metadata"]["annotations"][MODE] == "paused"


@pytest.mark.parametrize("verb", ["adopt", "release"])
def test_an_interrupted_command_can_be_run_again(verb, shop, command, proxy):
    shop.deploy("web", 3)
    shop.create(HPAS, objects.hpa("web"))
    before = settings(shop)
    if verb == "release":
        command("adopt", "--yes")
    proxy.rule = lambda request: Fate.PASS if request.command == "GET" else Fate.DROP_REPLY
    with pytest.raises(InputError, match="may or may not have been done"):
        command(verb, "--yes", server=proxy.url)
    command(verb, "--yes")
    assert settings(shop)[2] == ("control" if verb == "adopt" else None)
    command("release", "--yes")
    assert settings(shop) == before


def test_what_cannot_be_adopted_is_refused_with_its_cause(shop, command):
    shop.create("deployments", objects.deployment("locust", 0))
    shop.create("deployments", objects.deployment("bare", 0, containers=[objects.container(cpu=None)]))
    owner = shop.create("deployments", objects.deployment("operated", 0))["metadata"]
    owners = [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "operated", "uid": owner["uid"]}]
    shop.create(HPAS, {**objects.hpa("operated"), "metadata": {"name": "theirs", "ownerReferences": owners}})
    causes = {
        "gone": "no Deployment",
        "locust": "traffic generator",
        "bare": "no CPU request",
        "operated": "belongs to",
        "../x": "NAMESPACE/NAME|cannot be",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            command("adopt", "--yes", name=name)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--kubeconfig", "k", "--in-cluster"], "either"),
        (["--kubeconfig", "k", "--namespace", "My Shop"], "cannot be a namespace"),
        (["--kubeconfig", "k", "--prometheus", "http://me:secret@127.0.0.1:1"], "PROMETHEUS_TOKEN"),
        (["--kubeconfig", "k", "--requests-query", "up"], "needs --prometheus"),
        (["--kubeconfig", "k", "--interval", "5"], "with a unit"),
    ],
)
def test_bad_options_are_refused_before_anything_is_stored(arguments, cause):
    with pytest.raises(InputError, match=cause) as caught:
        run("control", *arguments)
    assert "secret" not in str(caught.value)


def test_no_cluster_is_contacted_unless_it_is_named(lab, proxy, monkeypatch):
    seen = []
    proxy.rule = seen.append
    monkeypatch.setenv("KUBECONFIG", lab.cluster.kubeconfig(server=proxy.url))
    for arguments in (["control"], ["adopt", "shop/web", "--yes"], ["release", "shop/web", "--yes"]):
        with pytest.raises(InputError, match="name the cluster"):
            run(*arguments)
    assert not seen


@pytest.mark.parametrize(
    "text", [None, "", "[1, 2]", "token: secret: {", "current-context: gone\ncontexts: []"]
)
def test_a_bad_kubeconfig_is_named_and_not_quoted(text, tmp_path):
    path = tmp_path / "config"
    if text is not None:
        path.write_text(text)
    with pytest.raises(InputError, match=str(path)) as caught:
        run("adopt", "shop/web", "--kubeconfig", path)
    assert "secret" not in str(caught.value) and "\n" not in str(caught.value)


def test_a_cluster_that_cannot_be_read_ends_the_command_with_one_line(lab, namespace, product):
    namespace.create("serviceaccounts", {"metadata": {"name": "nobody"}})
    powerless = lab.cluster.kubeconfig(f"{namespace.name}/nobody")
    assert 'cannot list resource "deployments"' in product.refusal("control", "--kubeconfig", powerless)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = lab.cluster.kubeconfig(server=f"https://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(InputError, match="no reply from"):
            run("release", "shop/web", "--kubeconfig", nowhere)
