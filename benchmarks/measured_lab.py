"""Runs every arm of the measured experiment at once, on a real control plane, with time compressed.

The HPA's periods and the pods' start-up are divided by SPEED, and our live loop gets a clock that runs
SPEED times as fast. So both controllers see the trace at its own pace.
"""

import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from pathlib import Path

from benchmarks import pod_servers
from controlplane.adapters.kubernetes.adoption import carry_out, plan_adoption
from controlplane.adapters.kubernetes.client import Client
from controlplane.adapters.kubernetes.live import LiveCluster
from controlplane.adapters.kubernetes.services import HPA_SYNC
from controlplane.adapters.load import Target
from controlplane.config.startup import open_database
from controlplane.contracts.durations import WEEK
from controlplane.contracts.options.control import Options
from controlplane.execution.controller import Controller
from controlplane.policy.baselines.hpa import HpaSpec
from controlplane.policy.roles import specialists
from controlplane.simulation.replay import TICK, Stage
from evaluation.evaluator.reports import ARMS
from tests.lab import objects
from tests.lab.api import stamp
from tests.lab.cluster import HPA, UNTHROTTLED, Cluster
from tests.lab.fixtures import Namespace, running_lab
from workers.live_loop import LiveLoop
lazy from evaluation.experiments.measured import play_run
lazy from evaluation.experiments.store import registered

SPEED = 15  # the most at which the HPA's 15 s periods are still whole seconds
USUAL_DOWN_WINDOW = 300
_HPA_FLAGS = (
    f"sync-period={TICK // SPEED}s",
    f"downscale-stabilization={USUAL_DOWN_WINDOW // SPEED}s",
    "cpu-initialization-period=0s",
    "initial-readiness-delay=0s",
)
_processes = multiprocessing.get_context("spawn")


class FastClock:
    """The trace's time, moved on by whole weeks to lie after the timestamps of the cluster's objects."""

    def __init__(self, start: float) -> None:
        self.start = start + WEEK * (2 + (time.time() - start) // WEEK)
        self.began: float | None = None

    def __call__(self) -> float:
        return self.start + (SPEED * (time.time() - self.began) if self.began else 0.0)


@contextmanager
def child(function, *arguments):
    """A process of its own, so that no other thread's work delays a request."""
    ours, theirs = _processes.Pipe()
    process = _processes.Process(target=function, args=(theirs, *arguments), daemon=True)
    process.start()
    theirs.close()
    try:
        yield process, ours
    finally:
        process.kill()
        process.join()


def offer(pipe, experiment: str, urls: dict, folder: Path) -> None:
    open_database()
    play = partial(play_run, registered(experiment))  # loads its module now, before the clock starts
    pipe.send("ready")
    pipe.recv()
    with ThreadPoolExecutor(len(urls)) as pool:
        list(pool.map(lambda run: play(*run, Target(urls[run]), folder), urls))


def run_arms(registration, stage: Stage, rival: HpaSpec, folder: Path) -> None:
    """Leaves a ledger and accounting records for each run in `folder`."""
    runs = {f"{arm}-{seed}": (arm, seed) for seed, arm in product(registration.seeds, ARMS)}
    clock, lock = FastClock(stage.start), threading.Lock()
    with child(pod_servers.serve) as (_, farm):

        def order(*words):
            with lock:
                farm.send(words)
                return farm.recv()

        def hook(method):
            return lambda pod: order(method, pod["metadata"]["labels"]["app"], pod["metadata"]["name"])

        cluster = Cluster(flags=(*UNTHROTTLED, *(f"--{HPA}-{flag}" for flag in _HPA_FLAGS)))
        kubelets = {"cpu": "512", "memory": "1Ti", "on_start": hook("start"), "on_stop": hook("stop")}
        with running_lab(cluster, **kubelets) as lab:
            lab.metrics.clock = lambda: stamp(clock())
            spaces = {arm: Namespace(lab, arm) for arm in ARMS}
            for name, (arm, _) in runs.items():
                _deploy(spaces[arm], name, stage, rival if arm == "baseline" else None)
            lab.kubelets.startup = stage.delay * TICK / SPEED
            urls = {run: order("balancer", name) for name, run in runs.items()}

            def meter() -> None:
                for name, (arm, _) in runs.items():
                    spaces[arm].load(name, lambda pods, name=name: order("cores", name))

            with (
                child(offer, registration.name, urls, folder) as (generator, pipe),
                _live_loop(lab, stage, clock) as loop,
                _accounting(lab, runs, folder),
            ):
                pipe.recv()
                pipe.send("go")
                clock.began = time.time()
                threading.Timer(1.5 * pod_servers.CPU_WINDOW, meter).start()  # once a window is full
                deadline = clock.began + len(stage.rates) * TICK / SPEED + 60
                while generator.is_alive() and time.time() < deadline:
                    loop.wait(TICK / SPEED)
                    loop.tick()


def _deploy(space: Namespace, name: str, stage: Stage, rival: HpaSpec | None) -> None:
    containers = [objects.container(limits={"cpu": "1"})]
    period = TICK // SPEED
    growth = [
        {"type": kind, "value": value, "periodSeconds": period}
        for kind, value in (("Percent", 100), ("Pods", 4))
    ]
    window = rival.down_window if rival else USUAL_DOWN_WINDOW
    behavior = {
        "scaleUp": {"policies": growth},
        "scaleDown": {"policies": growth[:1], "stabilizationWindowSeconds": round(window / SPEED)},
    }
    if rival:
        target = round(rival.target * pod_servers.FULL)  # replay's 100% is a full pod
        space.deploy(name, max(stage.initial, rival.min_replicas), containers=containers)
        spec = objects.hpa(name, target, rival.min_replicas, stage.max_replicas, behavior=behavior)
        space.create("horizontalpodautoscalers", spec)
        return
    # What the loop would learn from the pods' timestamps, if those ran on its clock.
    startup = {"cloud-orchestrator/startup": f"{stage.delay * TICK + HPA_SYNC:g}s"}
    space.deploy(name, stage.initial, startup, containers=containers)
    space.create("horizontalpodautoscalers", objects.hpa(name, most=stage.max_replicas, behavior=behavior))
    client = Client.connect(str(space.lab.cluster.kubeconfig("admin")))
    carry_out(client, plan_adoption(client, (space.name, name), round(100 * pod_servers.FULL)))
    client.close()


@contextmanager
def _live_loop(lab, stage: Stage, clock: FastClock):
    """The loop of `control --apply`, with the history that it would load from Prometheus."""
    kubeconfig = str(lab.cluster.kubeconfig("admin"))
    options = Options(kubeconfig=kubeconfig, namespace="candidate", apply=True, interval=f"{TICK / SPEED}s")
    history = replace(
        stage.history,
        start=stage.history.start + clock.start - stage.start,
        rates=stage.history.rates / stage.pod_rps * pod_servers.FULL,
    )
    with LiveCluster(options, "measured experiment", clock) as cluster:
        controller = Controller(cluster.backend, specialists(), may_write=True)
        loop = LiveLoop(controller, cluster)
        loop.tick()
        for service in controller.situation.snapshot.services.values():
            controller.predictor.learn(service, history)
        yield loop


@contextmanager
def _accounting(lab, runs: dict, folder: Path):
    """Counts the pods that the nodes hold, starting ones too, without asking either controller."""
    samples, over = [], threading.Event()

    def count() -> None:
        pods = (pod["metadata"] for pod in list(lab.kubelets.pods.values()))
        samples.append(
            (time.time(), [pod["labels"]["app"] for pod in pods if "deletionTimestamp" not in pod])
        )

    def keep_counting() -> None:
        while not over.wait(0.2):
            count()

    count()
    thread = threading.Thread(target=keep_counting, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
    count()
    for name in runs:
        rows = (
            f"{start:.6f},{end:.6f},{held.count(name)}\n" for (start, held), (end, _) in pairwise(samples)
        )
        (folder / f"{name}-accounting.csv").write_text("start,end,allocated_cpu\n" + "".join(rows))
