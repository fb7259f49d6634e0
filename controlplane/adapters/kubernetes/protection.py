"""Workloads that are never changed, whatever their annotations say.

Scaling a traffic generator or a collector would change the very thing by which we judge our own work.
"""

import re

from controlplane.adapters.kubernetes.objects import Deployment

_SYSTEM_NAMESPACES = re.compile(
    r"(kube|openshift|gke|cattle)-.*|cert-manager|argocd|keda|karpenter|linkerd"
    r"|(calico|tigera|istio|flux|gatekeeper|metallb|longhorn|gmp)-(system|operator)"
)
_KINDS = {
    "Cloud Orchestrator itself": r"cloud-orchestrator(-.*)?",
    "a traffic generator": (
        r"(.*-)?((load|traffic)-?gen(erator)?|locust|k6|fortio|vegeta|jmeter|gatling|wrk2?)(-.*)?"
    ),
    "a collector": (
        r"collector|(.*-)?(otel|opentelemetry|jaeger|metrics|telemetry)-collector(-.*)?"
        r"|prometheus(-server|-operator|-adapter)?|metrics-server|kube-state-metrics"
        r"|vmagent|fluentd|fluent-bit|alloy|telegraf"
    ),
}
_PATTERN = re.compile("|".join(f"(?P<kind{index}>{names})" for index, names in enumerate(_KINDS.values())))
_LABELS = ("app", *(f"app.kubernetes.io/{label}" for label in ("name", "component", "part-of")))


def why_protected(deployment: Deployment) -> str | None:
    meta, template = deployment.metadata, deployment.spec.template
    if _SYSTEM_NAMESPACES.fullmatch(meta.namespace):
        return f"{meta.namespace} is a system namespace"
    names = [
        meta.name,
        *(one.labels.get(label, "") for one in (meta, template.metadata) for label in _LABELS),
    ]
    # Only the first image counts: ordinary services carry collectors as sidecars.
    names += [re.split("[:@]", one.image.rpartition("/")[2])[0] for one in template.spec.containers[:1]]
    for name in names:
        if found := _PATTERN.fullmatch(name):
            return f"it is {list(_KINDS)[int(str(found.lastgroup).removeprefix('kind'))]}"
    return None
