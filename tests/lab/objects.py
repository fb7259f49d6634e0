"""Small manifests. A workload's pods carry the label `app: <its name>`, and a container called `app`."""


def container(name="app", cpu="1", memory="256Mi", limits=None, **fields):
    requests = {resource: amount for resource, amount in (("cpu", cpu), ("memory", memory)) if amount}
    resources = {"requests": requests, "limits": limits or {}}
    return {"name": name, "image": "example.invalid/app:1", "resources": resources, **fields}


def template(name, containers=None, pod_annotations=None, **pod_spec):
    metadata = {"labels": {"app": name}, "annotations": pod_annotations or {}}
    return {"metadata": metadata, "spec": {"containers": containers or [container()], **pod_spec}}


def deployment(name, replicas=2, annotations=None, **pod):
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": template(name, **pod),
    }
    return {"metadata": {"name": name, "annotations": annotations or {}}, "spec": spec}


def job(name, annotations=None, suspend=False, **pod):
    spec = {"suspend": suspend, "template": template(name, restartPolicy="Never", **pod)}
    return {"metadata": {"name": name, "annotations": annotations or {}}, "spec": spec}


def hpa(name, target=50, fewest=1, most=40, **spec):
    utilisation = {"type": "Utilization", "averageUtilization": target}
    return {
        "metadata": {"name": name},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            **{"minReplicas": fewest, "maxReplicas": most},
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": utilisation}}],
            **spec,
        },
    }


def budget(name, **spec):
    return {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, **spec}}
