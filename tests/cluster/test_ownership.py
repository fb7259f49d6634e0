"""Workloads that are not ours to change."""

import msgspec
import pytest

from controlplane.adapters.kubernetes.objects import Deployment
from controlplane.adapters.kubernetes.protection import why_protected
from tests.cluster.rig import changes, controlled
from tests.lab import objects
from tests.lab.api import url


def described(name, namespace="shop", image="example.invalid/app:1", labels=None):
    manifest = objects.deployment(name, containers=[objects.container(image=image)])
    manifest["metadata"] |= {"namespace": namespace, "labels": labels or {}}
    return msgspec.convert(manifest, Deployment)


@pytest.mark.parametrize(
    ("deployment", "cause"),
    [
        (described("coredns", "kube-system"), "system namespace"),
        (described("loadgenerator"), "traffic generator"),
        (described("tests", image="example.invalid/grafana/k6@sha256:00"), "traffic generator"),
        (described("shop-otel-collector"), "collector"),
        (described("web", labels={"app.kubernetes.io/part-of": "cloud-orchestrator"}), "itself"),
    ],
)
def test_protected(deployment, cause):
    assert cause in why_protected(deployment)


@pytest.mark.parametrize("name", ["web", "debt-collector", "upload-general", "wrkflow"])
def test_not_protected(name):
    assert why_protected(described(name, "billing-system")) is None


def test_neither_protection_nor_silence_is_consent(shop, start):
    workloads = {
        "locust": controlled(),
        "unmarked": {},
        "mistyped": controlled(mode="contrl"),
        "web": controlled(),
    }
    for name, annotations in workloads.items():
        shop.deploy(name, 1, annotations)
        shop.load(name, 3.0)
    start().run(minutes=2)
    assert {one["objectRef"]["name"] for one in changes(shop)} == {"web"}


def test_keda_and_a_vpa_keep_what_is_theirs(shop, start):
    shop.deploy("web", 1, controlled())
    shop.load("web", 3.0)
    for group, version, kind, spec in (
        ("keda.sh", "v1alpha1", "ScaledObject", {"scaleTargetRef": {"name": "web"}}),
        (
            "autoscaling.k8s.io",
            "v1",
            "VerticalPodAutoscaler",
            {"targetRef": {"kind": "Deployment", "name": "web"}},
        ),
    ):
        shop.api.define(group, version, kind)
        head = {"apiVersion": f"{group}/{version}", "kind": kind, "metadata": {"name": "theirs"}}
        shop.create(f"{kind.lower()}s", {**head, "spec": spec})
    rig = start()
    rig.run(minutes=1)
    assert (
        rig.service().scaler == "KEDA ScaledObject theirs" and "VPA theirs" in rig.service().vetoes["resize"]
    )
    assert not changes(shop)


def test_a_template_that_gitops_owns_is_not_resized(shop, start):
    path = url("deployments", shop.name) + "?fieldManager=kustomize-controller"
    shop.api.request("POST", path, objects.deployment("web", 1, controlled()))
    rig = start()
    rig.step()
    assert "kustomize-controller owns its pod template" in rig.service().vetoes["resize"]
    assert "kustomize-controller manages its replica count" in rig.notes()


def test_no_rollout_is_begun_that_would_stop_every_pod(shop, start):
    shop.deploy("web", 2, controlled())
    shop.patch("deployments", "web", {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}})
    rig = start()
    rig.step()
    assert rig.service().vetoes.keys() == {"resize", "restart"}
