"""Stands in for the kubelets of all nodes. It runs nothing, and writes the status that a kubelet would."""

import json
import threading
from contextlib import suppress
from queue import SimpleQueue

import urllib3

from tests.lab.api import stamp, url
from tests.support.programs import wait_for

STARTUP = "lab/startup"  # pod annotation: seconds from Pending to Ready, or "never"
RUNS_FOR = "lab/runs-for"  # pod annotation: seconds until it succeeds, as the pod of a Job does
GONE = [404, 409]


class Kubelets:
    """`on_start(pod)` is called before a pod turns Ready, and `on_stop(pod)` when it ends or is deleted."""

    def __init__(self, cluster, nodes=3, cpu="64", memory="256Gi", startup=0.0, on_start=None, on_stop=None):
        self.api = cluster.api_as("kubelet")
        self.startup, self.on_start, self.on_stop = startup, on_start, on_stop
        self.pods = {}  # (namespace, name) -> the latest of every bound pod
        self._admitted, self._started = set(), set()  # uids
        self._work = SimpleQueue()
        self._stopping = threading.Event()
        for index in range(nodes):
            self.add_node(f"node-{index}", cpu, memory, zone=f"zone-{index % 3}")

    def __enter__(self):
        self._worker = threading.Thread(target=self._serve, daemon=True)
        self._worker.start()
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._work.put((None, None))
        self._worker.join()
        for pod in list(self.pods.values()):
            self._stopped(pod)

    def add_node(self, name, cpu="4", memory="8Gi", zone="zone-0", labels=None, taints=()):
        size = {"cpu": cpu, "memory": memory, "pods": "2000"}
        labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": zone, **(labels or {})}
        node = {"metadata": {"name": name, "labels": labels}, "spec": {"taints": list(taints)}}
        self.api.create("nodes", None, {**node, "status": {"capacity": size, "allocatable": size}})
        self.set_node(name, Ready=True)

    def set_node(self, name, **conditions):
        """Replace a node's conditions: `set_node("node-0", Ready=True, MemoryPressure=True)`."""
        listed = [_condition(kind, holds) for kind, holds in conditions.items()]
        self.api.patch("nodes", None, f"{name}/status", {"status": {"conditions": listed}})

    def set_ready(self, pod, ready, **container_status):
        """Pass or fail a running pod's readiness probe, and set fields of its first container's status."""
        key = _key(pod)
        wait_for(lambda: self.pods.get(key, {}).get("status", {}).get("containerStatuses"))
        first, *others = self.pods[key]["status"]["containerStatuses"]
        containers = [{**first, "ready": ready, **container_status}, *others]
        self._set_status(pod, conditions=_readiness(ready), containerStatuses=containers)

    def crash(self, pod, reason="OOMKilled", restarts=1, at=None):
        ended = {"terminated": {"exitCode": 137, "reason": reason, "finishedAt": stamp(at)}}
        waiting = {"running": None, "waiting": {"reason": "CrashLoopBackOff"}}
        self.set_ready(pod, False, restartCount=restarts, lastState=ended, state=waiting, started=False)

    def finish(self, pod, succeeded=True):
        self._stopped(pod)
        self._set_status(pod, phase="Succeeded" if succeeded else "Failed", conditions=_readiness(False))

    def has_settled(self, pod):
        """Whether nothing more is about to happen to a pod, as it was read from the API."""
        meta, status = pod["metadata"], pod["status"]
        if not pod["spec"].get("nodeName"):
            return bool(status.get("conditions"))  # the scheduler has given up on it
        waits = meta.get("annotations", {}).get(STARTUP) == "never"
        seen = (
            self.pods.get(_key(pod), {}).get("metadata", {}).get("resourceVersion") == meta["resourceVersion"]
        )
        return (
            seen
            and "deletionTimestamp" not in meta
            and (waits or status.get("observedGeneration") == meta["generation"])
        )

    def _watch(self):
        path = f"{self.api.server}{url('pods')}?watch=1&fieldSelector=spec.nodeName!%3D"
        while not self._stopping.wait(0.05):
            with suppress(urllib3.exceptions.HTTPError):  # a new watch starts with every pod that there is
                reply = self.api.pool.request("GET", path, preload_content=False, timeout=None)
                for line in reply if reply.status == 200 else ():
                    event = json.loads(line)
                    if event["type"] != "ERROR":
                        self._notice(event["type"], event["object"])

    def _notice(self, change, pod):
        if change == "DELETED":
            self.pods.pop(_key(pod), None)
            self._soon(0, self._stopped, pod)
            return
        self.pods[_key(pod)] = pod
        meta, status = pod["metadata"], pod["status"]
        if "deletionTimestamp" in meta:
            self._soon(0, self._remove, pod)
        elif meta["uid"] not in self._admitted:
            self._admitted.add(meta["uid"])
            if (startup := meta.get("annotations", {}).get(STARTUP, self.startup)) != "never":
                self._soon(float(startup), self._start, pod)
        elif status["phase"] == "Running" and status.get("observedGeneration") != meta["generation"]:
            self._soon(0, self._resize, pod)

    def _soon(self, delay, step, pod):
        timer = threading.Timer(delay, self._work.put, [(step, pod)])
        timer.daemon = True
        timer.start() if delay else timer.run()

    def _serve(self):
        while not self._stopping.is_set():
            step, pod = self._work.get()
            try:
                if step:
                    step(pod)
            except urllib3.exceptions.HTTPError, RuntimeError:  # the API server is restarting
                self._soon(0.2, step, pod)

    def _start(self, pod):
        pod = self.pods.get(_key(pod))
        if pod is None or "deletionTimestamp" in pod["metadata"]:
            return
        if pod["metadata"]["uid"] not in self._started and self.on_start:
            self.on_start(pod)
        self._started.add(pod["metadata"]["uid"])
        started = pod["metadata"]["creationTimestamp"]
        self._set_status(
            pod, phase="Running", startTime=started, conditions=_readiness(True), **_running(pod)
        )
        if runs_for := pod["metadata"].get("annotations", {}).get(RUNS_FOR):
            self._soon(float(runs_for), self.finish, pod)

    def _resize(self, pod):
        self._set_status(pod, **_running(pod))  # every size is granted; a real kubelet checks that it fits

    def _remove(self, pod):
        self._stopped(pod)
        at_once = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        self.api.request("DELETE", url("pods", *_key(pod)), at_once, allow=GONE)

    def _stopped(self, pod):
        if pod["metadata"]["uid"] in self._started:
            self._started.discard(pod["metadata"]["uid"])
            if self.on_stop:
                self.on_stop(pod)

    def _set_status(self, pod, **status):
        self.api.request("PATCH", url("pods", *_key(pod)) + "/status", {"status": status}, allow=GONE)


def _key(pod):
    return pod["metadata"]["namespace"], pod["metadata"]["name"]


def _condition(kind, holds):
    return {"type": kind, "status": str(holds), "lastTransitionTime": stamp()}


def _readiness(ready):
    return [
        _condition("PodScheduled", True),
        _condition("ContainersReady", ready),
        _condition("Ready", ready),
    ]


def _running(pod):
    containers = [
        {
            **{"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0},
            **{"ready": True, "started": True, "state": {"running": {"startedAt": stamp()}}},
            "resources": container["resources"],
        }
        for container in pod["spec"]["containers"]
    ]
    return {"observedGeneration": pod["metadata"]["generation"], "containerStatuses": containers}
