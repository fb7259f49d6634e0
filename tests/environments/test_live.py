"""The environment and the AIOpsLab agent on a real API server."""

import asyncio
import shlex
import time
from contextlib import closing

import pytest

from controlplane.models import JournalEntry
from evaluation.environments.aiopslab.agent import Agent
from evaluation.environments.aiopslab.protocol import read_reply
from evaluation.environments.autoscaler import K8sAutoscalerEnv
from evaluation.environments.autoscaler.live import LiveDeployment
from tests.cluster.rig import controlled
from tests.lab import objects
from tests.lab.api import stamp
from tests.support.programs import wait_for

pytestmark = pytest.mark.django_db(transaction=True)
UP = 4


@pytest.fixture
def steer(namespace, monkeypatch):
    """Makes an environment whose clock runs ahead, where every pod is past its warm-up."""
    now = [time.time() + 600]
    monkeypatch.setattr(namespace.lab.metrics, "clock", lambda: stamp(now[0]))

    def make(**options):
        def sleep(seconds):
            namespace.await_rollout("web")
            now[0] += seconds
            for _ in range(2):  # the first may have been under way
                plant._cluster.signals.pods.arrived.clear()
                plant._cluster.signals.pods.arrived.wait()

        namespace.load("web", 2.0)
        kubeconfig = namespace.lab.cluster.kubeconfig()
        plant = LiveDeployment(
            f"{namespace.name}/web",
            clock=lambda: now[0],
            sleep=sleep,
            kubeconfig=kubeconfig,
            interval="50ms",
            **options,
        )
        return K8sAutoscalerEnv(cluster=plant)

    return make


def test_a_live_step_is_journalled_and_touches_only_its_own_deployment(namespace, steer):
    namespace.deploy("web", 2, controlled())
    namespace.deploy("other", 1, controlled(min_replicas=3))
    with steer(apply=True) as env:
        assert env.reset()[0][0] == pytest.approx(100)
        seen, _, _, _, info = env.step(UP)
    assert (seen[0], info["actual_replicas"], info["refusal"]) == (pytest.approx(50), 4, None)
    assert (namespace.replicas("web"), namespace.replicas("other")) == (4, 1)
    assert list(JournalEntry.objects.values_list("state", "live")) == [("verified", True)]


@pytest.mark.parametrize(
    ("annotations", "options", "cause"),
    [(controlled(), {}, "only advises"), (None, {"apply": True}, "opted in")],
)
def test_it_writes_nothing_unasked(namespace, steer, annotations, options, cause):
    namespace.deploy("web", 2, annotations)
    with steer(**options) as env:
        env.reset()
        assert cause in env.step(UP)[4]["refusal"]
    assert namespace.replicas("web") == 2


def test_the_agents_commands_work_with_the_real_kubectl(namespace):
    namespace.deploy(
        "geo", 2, controlled(max_memory="1Gi"), containers=[objects.container(limits={"memory": "256Mi"})]
    )
    namespace.lab.kubelets.crash(namespace.pods("geo")[0])
    wait_for(lambda: namespace.get("deployments", "geo")["status"]["readyReplicas"] == 1)

    async def play(agent):
        text = "Please take the next action"
        while (call := read_reply(await agent.get_action(text))).name != "submit":
            is_shell = call.name == "exec_shell"
            text = (
                namespace.lab.cluster.kubectl(*shlex.split(call.arguments[0])[1:])
                if is_shell
                else "No telemetry."
            )

    with closing(Agent(may_write=True, sleep=lambda _: namespace.await_rollout("geo"))) as agent:
        agent.init_context(f"Namespace: {namespace.name}", "Repair it, then submit()", {})
        asyncio.run(play(agent))
    resources = namespace.get("deployments", "geo")["spec"]["template"]["spec"]["containers"][0]["resources"]
    assert resources == {"requests": {"cpu": "1", "memory": "384Mi"}, "limits": {"memory": "384Mi"}}
    assert list(JournalEntry.objects.values_list("state", "live")) == [("verified", True)]
