"""Quotas, Jobs and gated pods on a real control plane."""

import pytest

from controlplane.execution.controller import Controller
from controlplane.policy.roles import specialists
from tests.cluster.rig import ACTUATOR, COLLECTOR, changes, grant_writes, install_identities
from tests.gateway.on_cluster import (
    ACCOUNT,
    GATED,
    allow_writes,
    cluster_gateway,
    marks,
    may,
    quota,
    suspended,
)
from tests.gateway.support import TOKEN, backend_at, gateway_process
from tests.lab import objects
from tests.lab.proxy import Fate
from tests.support.programs import wait_for

pytestmark = pytest.mark.usefixtures("transactional_db")


class Site:
    def __init__(self, namespace, app, backend):
        self.namespace, self.app, self.backend = namespace, app, backend
        self.controller = Controller(backend, specialists(), may_write=True)

    def key(self, kind, name):
        return f"{kind}/{self.namespace.name}/{name}"

    def listed(self, kind, name):
        return wait_for(lambda: self.app.read(self.key(kind, name)), name)

    def tick(self):
        self.backend.mirror.refresh()
        return self.controller.tick()

    def until(self, condition):
        return wait_for(lambda: self.tick() is not None and condition())

    def runs(self, job):
        return not self.namespace.get("jobs", job)["spec"]["suspend"]

    def finish(self, job):
        running = wait_for(
            lambda: [one for one in self.namespace.pods(job) if one["status"]["phase"] == "Running"]
        )
        self.namespace.lab.kubelets.finish(running[0])

    def writes(self):
        events = self.namespace.lab.cluster.writes(self.namespace.name)
        return [event["objectRef"]["name"] for event in events if event["verb"] == "patch"]


@pytest.fixture
def site(namespace, proxy):
    allow_writes(namespace)
    with cluster_gateway(namespace, proxy.url) as app, backend_at(app.url) as backend:
        yield Site(namespace, app, backend)


def calm_job(site, name):
    """A suspended Job whose controller has had its say, so that its version stays."""
    site.namespace.create("jobs", suspended(name, marks()))
    wait_for(lambda: site.namespace.get("jobs", name)["status"].get("conditions"))
    return site.listed("request", name)


def test_b_raises_the_quota_to_its_bound_and_c_admits_what_fits(site, namespace):
    namespace.create("resourcequotas", quota("1", marks(max_cpu="5")))
    site.listed("envelope", "cpu")
    for name, cpu in (("first", "3"), ("second", "3"), ("vast", "6")):
        namespace.create("jobs", suspended(name, marks(), containers=[objects.container(cpu=cpu)]))

    def decisions():
        notes = (job["metadata"]["annotations"] for job in namespace.api.list("jobs", namespace.name))
        return [note.get("cloud-orchestrator/admission") for note in notes]

    site.until(lambda: sorted(map(str, decisions())) == ["admitted", "queued", "rejected"])
    site.until(lambda: namespace.get("resourcequotas", "cpu")["spec"]["hard"] == {"requests.cpu": "5"})
    going, waiting = ("first", "second") if site.runs("first") else ("second", "first")
    assert not site.runs(waiting) and not site.runs("vast")
    site.finish(going)
    site.until(lambda: site.runs(waiting))


def test_h_releases_a_dags_jobs_in_the_order_of_their_dependencies(site, namespace):
    for name, after in (("report", "clean, extract"), ("clean", "extract"), ("extract", "")):
        namespace.create("jobs", suspended(name, marks(dag="nightly", after=after)))
    order = ["extract", "clean", "report"]
    for place, name in enumerate(order):
        site.until(lambda name=name: site.runs(name))
        assert not any(map(site.runs, order[place + 1 :]))
        site.finish(name)
    assert site.controller.selected["H"] >= 3
    wait_for(lambda: site.app.read(site.key("dag", "nightly")) is None)


def test_a_gated_pod_lands_on_the_chosen_node_and_keeps_its_own_wishes(site, namespace):
    wish = {"weight": 1, "preference": {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}}
    namespace.create("deployments", objects.deployment("web", 3, marks(), affinity=affinity, **GATED))
    pods = wait_for(lambda: len(namespace.pods("web")) == 3 and namespace.pods("web"))
    # The last does not exist: a pod must never be stranded by our choice.
    chosen = dict(zip((pod["metadata"]["name"] for pod in pods), ("node-2", "node-2", "gone"), strict=True))
    for name, node in chosen.items():
        assert site.listed("pod", name)["entity"]["service"] == f"{namespace.name}/web"
        wait_for(
            lambda name=name, node=node: site.app.decide(site.key("pod", name), "place", node=node).is_success
        )
    namespace.await_rollout("web")
    for name, node in chosen.items():
        spec = namespace.get("pods", name)["spec"]
        assert spec["nodeName"] == node or node == "gone"
        assert spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"][0] == wish
        assert site.listed("pod", name)["node"] == spec["nodeName"]


def test_what_has_not_opted_in_or_is_mistyped_is_never_written(site, namespace):
    namespace.create("resourcequotas", quota("50", marks()))
    namespace.create("deployments", objects.deployment("web", 1, pod_annotations=marks(), **GATED))
    namespace.create("jobs", suspended("unmarked", {}))
    kueue = suspended("kueue", marks())
    kueue["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "main"}
    namespace.create("jobs", kueue)
    causes = {"kueue": "Kueue admits"}
    for name, annotations, cause in [
        ("advised", marks("advise"), "not opted in"),
        ("paused", marks("paused"), "not opted in"),
        ("locust", marks(), "not opted in"),
        ("suspended-again", marks(admission="admitted"), "not opted in"),
        ("typo", marks(afer="other"), "On typo, cloud-orchestrator/afer is not a known annotation"),
        ("no-dag", marks(after="other"), "has no cloud-orchestrator/dag"),
        ("soon", marks(deadline="soon"), "must be a duration"),
    ]:
        namespace.create("jobs", suspended(name, annotations))
        causes[name] = cause
    (pod,) = wait_for(lambda: namespace.pods("web"))
    asked = [("request", name, "admit", {}, cause) for name, cause in causes.items()]
    asked.append(("envelope", "cpu", "set-envelope", {"before": 50, "cpu": 40}, "max-cpu"))
    asked.append(("pod", pod["metadata"]["name"], "place", {"node": "node-0"}, "not opted in"))
    for kind, name, action, fields, cause in asked:
        site.listed(kind, name)
        wait_for(lambda: cause in site.app.decide(site.key(kind, name), action, **fields).text, cause)  # noqa: B023
    assert site.tick() == 0
    assert site.app.read(site.key("request", "unmarked")) is None
    assert site.writes() == []


def test_a_quota_keeps_room_for_a_rollout_and_counts_an_admitted_job_once(site, namespace):
    namespace.create("resourcequotas", quota("20", marks(max_cpu="20")))
    namespace.deploy("web", 2, containers=[objects.container(cpu="2")])
    namespace.create("jobs", objects.job("batch", marks()))
    wait_for(lambda: namespace.get("resourcequotas", "cpu")["status"]["used"] == {"requests.cpu": "5"})

    def sums():
        envelope = site.backend.observe().envelopes.get(f"{namespace.name}/cpu")
        return envelope and (envelope.allocated_cpu, envelope.admitted_cpu, envelope.reserved_cpu)

    site.until(lambda: sums() == (4, 1, 2))
    assert site.app.put(f"/resources/{site.key('envelope', 'cpu')}", json={}).status_code == 405


def test_an_open_write_outlives_the_gateway_and_is_settled_from_the_object(site, namespace, proxy):
    landed, lost = calm_job(site, "landed"), calm_job(site, "lost")
    fates = {"landed": Fate.DROP_REPLY, "lost": Fate.DROP_REQUEST}
    proxy.rule = lambda one: (
        fates[one.path.split("?")[0].rpartition("/")[2]] if one.command == "PATCH" else Fate.PASS
    )
    assert [site.app.write(key, job, "admit").status_code for key, job in (("a", landed), ("b", lost))] == [
        202,
        202,
    ]
    with cluster_gateway(namespace) as successor:
        assert successor.write("a", landed, "admit").status_code == 200
        assert successor.write("b", lost, "admit").status_code == 202
        assert successor.post("/operations/b/fence").json()["state"] == "refused"
    assert proxy.send(proxy.lost[0]).status == 409
    assert site.runs("landed") and not site.runs("lost")
    assert site.writes().count("landed") == 1


def test_nothing_is_decided_in_a_namespace_whose_lease_is_anothers(site, namespace):
    calm_job(site, "job")
    holders = {namespace.name: "Another instance is the writer there."}
    with backend_at(site.app.url, hindrance=holders.get) as backend:
        controller = Controller(backend, specialists(), may_write=True)
        assert backend.controlled_tenants() == [namespace.name]
        assert controller.tick() == 0
        holders.clear()
        controller.tick()
    assert site.runs("job")


def test_its_identity_writes_only_where_it_was_let_and_only_three_things(site, namespace):
    cluster = namespace.lab.cluster
    assert not may(cluster, "patch", "pods", "default")
    for verb, resource, group in [
        ("create", "pods", ""),
        ("delete", "jobs", "batch"),
        ("patch", "deployments", "apps"),
        ("get", "secrets", ""),
    ]:
        assert not may(cluster, verb, resource, namespace.name, group)
    job = calm_job(site, "job")
    namespace.api.delete("rolebindings", namespace.name, "gateway")
    wait_for(lambda: not may(cluster, "patch", "jobs", namespace.name, "batch"))
    refusal = site.app.write("k", job, "admit").json()
    assert refusal["state"] == "refused" and "forbidden" in refusal["detail"] and refusal["retry_after"]


def test_the_two_commands_take_a_dag_from_quota_to_node(namespace, product):
    cluster = namespace.lab.cluster
    install_identities(cluster)
    grant_writes(namespace)
    allow_writes(namespace)
    namespace.create("resourcequotas", quota("500m", marks(max_cpu="8")))
    namespace.create("jobs", suspended("task", marks(dag="nightly"), **GATED))
    with gateway_process(product, "--kubeconfig", cluster.kubeconfig(ACCOUNT)) as gateway:
        reader, writer = cluster.kubeconfig(COLLECTOR), cluster.kubeconfig(ACTUATOR)
        scope = ("--kubeconfig", reader, "--actuator-kubeconfig", writer, "--namespace", namespace.name)
        with product.process("control", *scope, "--apply", "--gateway", gateway.url, "--interval", "200ms"):
            (pod,) = wait_for(lambda: [one for one in namespace.pods("task") if one["spec"].get("nodeName")])
            roles = "SELECT DISTINCT role FROM controlplane_decision WHERE entry_id IS NOT NULL"
            wait_for(lambda: {role for (role,) in product.query(roles)} == set("BCEH"))
    assert pod["spec"]["nodeName"] == pod["metadata"]["annotations"]["cloud-orchestrator/node"]
    writers = {(one["objectRef"]["resource"], one["user"]["username"]) for one in changes(namespace)}
    identity = f"system:serviceaccount:{ACCOUNT.replace('/', ':')}"
    assert {one for one in writers if "selfsubject" not in one[0]} == {
        (resource, identity) for resource in ("resourcequotas", "jobs", "pods")
    }
    assert not any(TOKEN.encode() in path.read_bytes() for path in product.home.iterdir())
