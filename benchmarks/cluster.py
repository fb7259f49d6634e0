"""Of 1,000 Deployments, 100 are overloaded at once: how long until each is scaled, and at what cost?

`python -m benchmarks.cluster [DEPLOYMENTS]` runs `control --apply` and then the real HPA controller, both
with their default settings, on one lab cluster. Times and request counts come from the API server's audit
log.
"""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime

from benchmarks.timing import high_water
from tests.cluster.rig import ACTUATOR, controlled, grant_writes, install_identities
from tests.lab import objects
from tests.lab.cluster import AUDITED_HPA, CONTROLLERS, HPA, UNTHROTTLED, Cluster
from tests.lab.fixtures import Namespace, running_lab
from tests.support.product import Product
from tests.support.programs import wait_for

CALM, OVERLOADED = 0.03, 0.12  # cores, of a pod that asks for 0.1
OUR_USER = "system:serviceaccount:" + ACTUATOR.replace("/", ":")


def create_all(shop, plural, manifests):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda manifest: shop.create(plural, manifest), manifests))


def requests_by(shop, user, since=0.0):
    events = (one for one in shop.lab.cluster.audit() if one["user"]["username"] == user)
    timed = ((datetime.fromisoformat(one["stageTimestamp"]).timestamp(), one) for one in events)
    return [(at, one) for at, one in timed if at >= since]


def spike(shop, names, user):
    """Seconds to each first scale write, and when the spike began."""
    began = time.time()
    for name in names:
        shop.load(name, OVERLOADED)

    def apps():
        return [pod["metadata"]["labels"]["app"] for pod in list(shop.lab.kubelets.pods.values())]

    wait_for(lambda: (now := apps()) and all(now.count(name) > 1 for name in names), timeout=600, every=0.5)
    made, scaled = requests_by(shop, user, began), {}
    for at, one in made:
        target = one.get("objectRef", {})
        if (
            one["verb"] in ("patch", "update")
            and target["resource"] == "deployments"
            and one["responseStatus"]["code"] == 200
        ):
            scaled.setdefault(target["name"], at - began)
    return [scaled[name] for name in names], began


def ours(shop, names):
    """The spike comes just after we have read the metrics, which is our worst moment."""
    with tempfile.TemporaryDirectory() as home:
        arguments = ["control", "--kubeconfig", shop.lab.cluster.kubeconfig(ACTUATOR), "--apply"]
        product, read = Product(home), threading.Event()
        product.run("journal")
        with product.process(*arguments, stdout=subprocess.DEVNULL) as process:
            wait_for(
                lambda: product.query("select id from controlplane_servicestatus where demand > 0"), every=0.5
            )
            time.sleep(4)
            shop.load("web-1", lambda pods: read.set() or {pods[0]["metadata"]["name"]: CALM})
            read.wait()
            time.sleep(0.1)
            waits, began = spike(shop, names, OUR_USER)
            time.sleep(max(0.0, began + 25 - time.time()))  # long enough for every watch to be renewed
            rate = 60 * len(requests_by(shop, OUR_USER, began)) / (time.time() - began)
            memory = high_water(process)
            process.terminate()
            process.wait()
    return waits, rate, memory


def real_hpa(shop, everyone, names):
    create_all(shop, "horizontalpodautoscalers", (objects.hpa(name, target=80) for name in everyone))
    shop.lab.cluster.start_controllers("hpa", [HPA])
    # Its queue is served in turn, so any moment of a round is as good as any other, once it has begun.
    wait_for(
        lambda: any(
            one["objectRef"].get("subresource") == "scale"
            for _, one in requests_by(shop, AUDITED_HPA)
            if "objectRef" in one
        ),
        every=1,
    )
    time.sleep(5)
    waits, began = spike(shop, names, AUDITED_HPA)
    return waits, 60 * len(requests_by(shop, AUDITED_HPA, began)) / (time.time() - began)


@contextmanager
def calm_cluster(count):
    """Yields a namespace of so many opted-in Deployments of one idle pod, and their names."""
    everyone = [f"web-{number}" for number in range(count)]
    others = [name for name in CONTROLLERS if name != HPA]
    with running_lab(Cluster(others, UNTHROTTLED), nodes=max(3, count // 50)) as lab:
        install_identities(lab.cluster)
        shop, small = Namespace(lab), [objects.container(cpu="100m", memory="16Mi")]
        grant_writes(shop)
        create_all(
            shop,
            "deployments",
            (objects.deployment(name, 1, controlled(), containers=small) for name in everyone),
        )
        for name in everyone:
            shop.load(name, CALM)
        wait_for(
            lambda: sum(map(lab.kubelets.has_settled, list(lab.kubelets.pods.values()))) == count,
            timeout=900,
            every=1,
        )
        yield shop, everyone


def main(count=1000):
    with calm_cluster(count) as (shop, everyone):
        *our_figures, memory = ours(shop, everyone[::10])
        their_figures = real_hpa(shop, everyone, everyone[5::10])

    print(f"{count} Deployments, {count // 10} overloaded at once")
    print(f"{'':20}{'median s':>10}{'worst s':>10}{'requests/min':>14}")
    for who, (waits, rate) in ("Cloud Orchestrator", our_figures), ("HPA controller", their_figures):
        print(f"{who:20}{statistics.median(waits):10.1f}{max(waits):10.1f}{rate:14.0f}")
    print(f"Our peak memory: {memory:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
