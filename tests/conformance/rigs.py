"""Each backend, set up with one write that it should be able to make.

To check a new backend, add a generator here that yields a Rig, and name it in RIGS.
"""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from controlplane.adapters.kubernetes.live import LiveCluster
from controlplane.contracts import actions
from controlplane.contracts.backend import Backend
from controlplane.contracts.entities import RequestState, TaskState
from controlplane.contracts.options.control import Options
from controlplane.contracts.trace import Trace
from controlplane.gateway.store import Store
from controlplane.simulation.replay import ReplayBackend, Stage
from controlplane.simulation.scenario_file import load_scenario
from controlplane.simulation.simulator import Simulator
from tests.gateway.on_cluster import allow_writes, cluster_gateway, marks, quota, suspended
from tests.gateway.support import backend_at, serving
from tests.support.programs import wait_for


@dataclass
class Rig:
    backend: Backend
    action: actions.Action

    def is_done(self, snapshot):
        """Whether an observation shows the write's effect."""
        action, target = self.action, snapshot.find(self.action.target)
        match action:
            case actions.Scale():
                return target.replicas == action.replicas
            case actions.SetEnvelope():
                return target.cpu == action.cpu
            case actions.Admit():
                return target.state is RequestState.ADMITTED
            case actions.MarkRunnable():
                return any(
                    one.name == action.task and one.state is TaskState.RUNNABLE for one in target.tasks
                )
            case actions.Place():
                return target is None


def _first(table):
    return next(iter(table.values()))


def scale(snapshot):
    service = _first(snapshot.services)
    return actions.Scale(service.name, service.replicas, service.replicas + 1)


def grow(snapshot):
    envelope = _first(snapshot.envelopes)
    return actions.SetEnvelope(envelope.name, envelope.cpu, envelope.cpu + 1)


def admit(snapshot):
    return actions.Admit(_first(snapshot.requests).name)


def dispatch(snapshot):
    dag = _first(snapshot.dags)
    return actions.MarkRunnable(dag.name, next(task.name for task in dag.tasks if not task.after))


def place(snapshot):
    return actions.Place(_first(snapshot.waiting_pods).name, _first(snapshot.nodes).name)


def replay(request):
    past = Trace("web", 0.0, 15.0, np.empty(0))
    yield ReplayBackend(Stage("web", 0.0, np.full(10, 100.0), past, pod_rps=50, initial=3))


def simulator(request):
    backend = Simulator(load_scenario("eight-roles"))
    while not backend.observe().requests:
        backend.advance()
    yield backend


def gateway(request):
    with serving(Store()) as app:
        app.offer("tenant/shop", envelope="pool")
        app.offer("envelope/pool", cpu=4, max_cpu=8)
        app.offer("node/n", cpu=4, memory=1e9)
        app.offer("request/r", tenant="shop", cpu=1)
        app.offer("dag/d", tenant="shop", tasks=[{"name": "t"}])
        app.offer("pod/p", tenant="shop", cpu=1)
        with backend_at(app.url) as backend:
            yield backend


def kubernetes(request):
    namespace = request.getfixturevalue("namespace")
    namespace.deploy("web", 1, marks())
    options = Options(kubeconfig=namespace.lab.cluster.kubeconfig(), namespace=namespace.name, apply=True)
    with LiveCluster(options, "conformance") as cluster:
        cluster.before_tick()
        yield cluster.backend


def gateway_over_kubernetes(request):
    namespace = request.getfixturevalue("namespace")
    allow_writes(namespace)
    namespace.create("jobs", suspended("job", marks()))
    namespace.create("jobs", suspended("task", marks(dag="dag")))
    namespace.create("resourcequotas", quota("4", marks(max_cpu="8")))
    # Their controllers each write a status once, which would move the versions under the tests.
    for plural, name in (("jobs", "job"), ("jobs", "task"), ("resourcequotas", "cpu")):
        wait_for(
            partial(lambda *key: namespace.get(*key)["status"].keys() & {"conditions", "used"}, plural, name)
        )
    with cluster_gateway(namespace) as app, backend_at(app.url) as backend:
        yield backend


RIGS: dict[str, tuple[Callable, Callable]] = {
    f"{source.__name__}-{write.__name__}": (contextmanager(source), write)
    for source, writes in (
        (replay, [scale]),
        (simulator, [scale, grow, admit, dispatch]),
        (gateway, [admit, place]),
        (kubernetes, [scale]),
        (gateway_over_kubernetes, [grow, dispatch]),
    )
    for write in writes
}
