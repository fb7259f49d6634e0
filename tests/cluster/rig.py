"""The live loop in this process, under the shipped identities, with a clock that the test moves."""

import time

from controlplane.adapters.kubernetes.annotations import PREFIX
from controlplane.adapters.kubernetes.live import LiveCluster
from controlplane.contracts.journal import WriteState
from controlplane.contracts.options.control import Options
from controlplane.execution.controller import Controller
from controlplane.policy.roles import specialists
from tests.lab.api import stamp
from tests.support.product import ROOT
from tests.support.programs import wait_for
from workers.live_loop import LiveLoop

COLLECTOR, ACTUATOR = "cloud-orchestrator/collector", "cloud-orchestrator/actuator"
MIB = 2**20
PATIENCE = 90


def controlled(**settings):
    """Annotations: `controlled(max_memory="1Gi")`."""
    return {
        PREFIX + name.replace("_", "-"): str(value) for name, value in {"mode": "control", **settings}.items()
    }


def install_identities(cluster):
    for name in ("collector", "actuator"):
        cluster.kubectl("apply", "-f", ROOT / "deploy" / "rbac" / f"{name}.yaml")


def grant_writes(namespace):
    subject = {"kind": "ServiceAccount", "name": "actuator", "namespace": "cloud-orchestrator"}
    role = {"kind": "ClusterRole", "name": "cloud-orchestrator-actuator"}
    namespace.create("rolebindings", {"metadata": {"name": "writes"}, "roleRef": role, "subjects": [subject]})
    asked = {"namespace": namespace.name, "verb": "patch", "group": "apps", "resource": "deployments"}
    actuator, path = (
        namespace.lab.cluster.api_as(ACTUATOR),
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    )
    wait_for(
        lambda: actuator.request("POST", path, {"spec": {"resourceAttributes": asked}})["status"]["allowed"]
    )


def changes(namespace):
    """What the API server was asked to write to workloads, by anyone but the tests and the HPA."""
    writes = namespace.lab.cluster.writes(namespace.name)
    return [one for one in writes if one["objectRef"]["resource"] not in ("leases", "events")]


class Rig:
    """`ahead` starts the clock in the future, where every pod is past its warm-up.

    Each `step` reads the signals itself, unless `polls` leaves that to their threads.
    """

    def __init__(
        self, namespace, /, apply=True, server=None, ahead=600, start=None, store=None, polls=False, **options
    ):
        self.namespace, self._store, self._polls = namespace, store, polls
        self.now = start or int(time.time()) + ahead
        cluster = namespace.lab.cluster
        self.options = Options(
            **{
                "kubeconfig": cluster.kubeconfig(COLLECTOR, server),
                "actuator_kubeconfig": cluster.kubeconfig(ACTUATOR, server),
                "namespace": namespace.name,
                "apply": apply,
                **options,
            }
        )
        self.entries, self.verdicts, self.events = [], [], []

    def __enter__(self):
        self.namespace.lab.metrics.clock = lambda: stamp(self.now)
        self.cluster = LiveCluster(self.options, f"rig-{id(self)}", lambda: self.now).__enter__()
        if not self._polls:
            for poller in self.cluster.signals.pollers:
                poller.arrived.wait()
            self.cluster.signals.stop()
        self.controller = Controller(
            self.cluster.backend,
            specialists(),
            may_write=self.options.apply,
            store=self._store,
            recorders=[self],
        )
        self.loop = LiveLoop(self.controller, self.cluster, [lambda at, *event: self.events.append(event)])
        return self

    def __exit__(self, *_):
        self.namespace.lab.metrics.clock = stamp
        self.cluster.__exit__()

    def cycle(self, cycle):
        self.verdicts += cycle.verdicts
        self.entries += [cycle.entry] if cycle.entry else []

    def tick(self, *_):
        pass

    def step(self, seconds=15, catch_up=True):
        self.now += seconds
        if catch_up:
            wait_for(self._has_caught_up, "the caches", every=0.005)
        for poller in self.cluster.signals.pollers:
            poller.poll()
        self.loop.tick()

    def run(self, minutes, every=30):
        for _ in range(minutes * 60 // every):
            self.step(every)

    def until(self, condition, seconds=15, catch_up=True):
        try:
            return wait_for(lambda: self.step(seconds, catch_up) or condition(), timeout=PATIENCE, every=0.01)
        except TimeoutError:
            said = {one.reason for one in self.verdicts[-50:]}
            raise AssertionError(
                f"done: {self.done()}; holds: {self.controller.board.holds}; {said}"
            ) from None

    def service(self, name="web"):
        return self.controller.situation.snapshot.services[f"{self.namespace.name}/{name}"]

    def notes(self, name="web"):
        return " ".join(self.service(name).notes)

    def incidents(self):
        return {hold.incident for holds in self.controller.board.holds.values() for hold in holds} - {None}

    def done(self, verb=None):
        """The actions whose writes were verified."""
        actions = (one.operation.proposal.action for one in self.entries if one.state is WriteState.VERIFIED)
        return [action for action in actions if action.verb == (verb or action.verb)]

    def reasons(self):
        """Why proposals lost, and why writes were refused."""
        return " ".join(
            [one.reason for one in self.verdicts] + [one.steps[-1].detail for one in self.entries]
        )

    def _has_caught_up(self):
        """The controllers have answered the last write, and our caches and the kubelets have seen it all."""
        namespace, collector = self.namespace, self.cluster.collector
        inventory, kubelets = collector.inventory, namespace.lab.kubelets
        collector.refresh_objects()
        for watch in (inventory.deployments, inventory.pods, inventory.hpas):
            listed = namespace.api.list(watch.resource.plural, namespace.name)
            ours = {
                item.metadata.resource_version
                for key, item in watch.items.items()
                if key[0] == namespace.name
            }
            if ours != {item["metadata"]["resourceVersion"] for item in listed}:
                return False
            if watch is inventory.pods and not all(map(kubelets.has_settled, listed)):
                return False
        deployments = inventory.deployments.items.values()
        return all(one.status.observed_generation == one.metadata.generation for one in deployments)
