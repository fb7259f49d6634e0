"""An HPA setting in words, and as a manifest that the user can apply without us."""

import re
from typing import Any

import msgspec

from controlplane.contracts.durations import format_duration
from controlplane.policy.baselines.hpa import HpaSpec


def describe(spec: HpaSpec) -> str:
    metric = "of a pod's request rate" if spec.by_rate else "CPU"
    window = format_duration(spec.down_window)
    return f"HPA at {spec.target}% {metric}, scale-down window {window}, minimum {spec.min_replicas}"


def manifest(spec: HpaSpec, workload: str, pod_rps: float) -> str:
    name = (
        "-".join(re.findall(r"[a-z0-9]+", workload.rpartition("/")[2].lower()))[:63].strip("-") or "service"
    )
    metric: dict[str, Any] = {
        "type": "Resource",
        "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": spec.target}},
    }
    if spec.by_rate:
        target = {"type": "AverageValue", "averageValue": f"{max(1, round(10 * spec.target * pod_rps))}m"}
        metric = {
            "type": "External",
            "external": {"metric": {"name": "requests_per_second"}, "target": target},
        }
    document = {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "minReplicas": spec.min_replicas,
            "maxReplicas": spec.max_replicas,
            "metrics": [metric],
            "behavior": {"scaleDown": {"stabilizationWindowSeconds": int(spec.down_window)}},
        },
    }
    return msgspec.yaml.encode(document).decode()
