import json
import subprocess
from pathlib import Path

import httpx
import pytest
from starlette.routing import Router
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from evaluation.environments.server import application, openenv
from evaluation.environments.server.sessions import VitaScaleSession
from tests.support.programs import require, wait_for

NOTHING = {"action_type": "do_nothing"}
OFFICIAL_EPISODES = """
import json, sys
from openenv.core.generic_client import GenericEnvClient

for name, options, action in json.loads(sys.argv[2]):
    with GenericEnvClient(base_url=f"{sys.argv[1]}/env/{name}").sync() as env:
        result = env.reset(episode_id="mine", **options)
        while not result.done:
            result = env.step(action)
        print(json.dumps({"state": env.state(), "metadata": result.metadata}))
"""


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    """The official package loads libraries that would report their use."""
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture(scope="module")
def url(serving):
    with serving(application) as url:
        yield url


@pytest.fixture
def lone(serving):
    """A server with no episode yet, and one place."""
    with serving(Router(openenv.OpenEnv(VitaScaleSession, max_sessions=1).routes())) as url:
        yield url


def socket_to(url, **options):
    return connect(f"{url.replace('http', 'ws')}/ws", proxy=None, **options)


def ask(socket, kind, **data):
    socket.send(json.dumps({"type": kind, "data": data}))
    return json.loads(socket.recv())["data"]


@pytest.mark.parametrize("name", ["vitascale", "k8s-autoscaler"])
def test_the_official_validator_passes_all_six_checks(url, name):
    command = [require("openenv"), "validate", "--url", f"{url}/env/{name}", "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [check["passed"] for check in report["criteria"]] == [True] * 6


def test_the_official_client_plays_a_whole_episode_of_each(url):
    python = Path(require("openenv")).resolve().with_name("python")
    episodes = [
        ["vitascale", {"task_id": "hard_bench"}, NOTHING],
        ["k8s-autoscaler", {"seed": 1}, {"action": 2}],
    ]
    done = subprocess.run(
        [python, "-c", OFFICIAL_EPISODES, url, json.dumps(episodes)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    vitascale, autoscaler = map(json.loads, done.stdout.splitlines())
    assert (vitascale["state"]["step_count"], vitascale["metadata"]["final_score"]) == (720, 0.5019)
    assert (autoscaler["state"]["step_count"], autoscaler["state"]["episode_id"]) == (100, "mine")
    assert len(autoscaler["metadata"]["reward_breakdown"]) == 7


def test_it_answers_as_the_original_does(lone):
    with httpx.Client(base_url=lone) as client:
        before = client.get("/state").json()
        assert (before["task"], before["done"], before["instance_count"]) == ("", True, 8)
        assert client.post("/step", json=NOTHING).status_code == 400
        assert client.post("/reset?task_id=nightmare").status_code == 400
        first = client.post("/reset?task_id=hard_bench", json={"task_id": "easy_bench"}).json()
        assert first.pop("observation")["current_load"] == 417.2
        assert first == {"reward": 0.0, "done": False, "info": {"task": "hard_bench", "difficulty": 3}}
        step = client.post(
            "/step", json={"action_type": "scale_down", "num_instances": 1, "note": "x"}
        ).json()
        breakdown = {"total": 0.24, "sla_violated": False, "failure": None, "in_curriculum": False}
        assert step["info"] == {"step": 1, "reward_breakdown": breakdown}
        assert [row["instances"] for row in client.get("/state").json()["history"]] == [7]
        assert client.get("/tasks").json()["medium_bench"]["difficulty"] == "medium"


def test_it_answers_the_official_http_shape_in_kind(lone):
    first = httpx.post(f"{lone}/reset", json={"task_id": "hard_day", "seed": 3}).json()
    step = httpx.post(f"{lone}/step", json={"action": NOTHING}).json()
    assert first["metadata"]["task"] == "hard_day"
    assert set(first) == set(step) == {"observation", "reward", "done", "metadata"}


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (json.dumps(NOTHING | {"num_instances": 21}), 422),
        ('{"action_type": "explode"}', 422),
        ("{", 422),
        ('{"a":' * 50_000, 422),
        (" " * (openenv.MAX_MESSAGE + 1), 413),
    ],
    ids=["range", "type", "broken", "deep", "large"],
)
def test_it_refuses_a_bad_step(url, content, status):
    reply = httpx.post(f"{url}/env/vitascale/step", content=content)
    assert (reply.status_code, list(reply.json())) == (status, ["detail"])


def test_each_connection_has_an_episode_of_its_own(url):
    with socket_to(f"{url}/env/vitascale") as one, socket_to(f"{url}/env/vitascale") as other:
        ask(one, "reset", task_id="hard_bench")
        ask(other, "reset")
        ask(one, "step", **NOTHING)
        states = [ask(socket, "state") for socket in (one, other)]
    assert [(state["task"], state["step_count"]) for state in states] == [
        ("hard_bench", 1),
        ("easy_bench", 0),
    ]


def test_a_mistake_leaves_the_connection_open(url):
    with socket_to(f"{url}/env/k8s-autoscaler") as socket:
        socket.send("{")
        assert json.loads(socket.recv())["data"]["code"] == "INVALID_JSON"
        assert ask(socket, "dance")["code"] == "UNKNOWN_TYPE"
        assert ask(socket, "step", action=2)["code"] == "EXECUTION_ERROR"
        assert ask(socket, "step", action=5)["code"] == "VALIDATION_ERROR"
        assert ask(socket, "reset", rates=[0] * 10)["code"] == "EXECUTION_ERROR"
        seen = ask(socket, "reset", rates=[40] * 10, pod_rps=10, min_replicas=8, max_replicas=8)[
            "observation"
        ]
    assert (len(seen), seen["cpu_usage"]) == (9, 40)


def test_a_connection_past_the_cap_is_told_so_until_a_place_is_free(lone):
    def admitted():
        with socket_to(lone) as socket:
            try:
                return "task" in ask(socket, "state")
            except ConnectionClosed:
                return False

    with socket_to(lone) as first:
        ask(first, "state")
        with socket_to(lone) as second:
            assert json.loads(second.recv())["data"]["code"] == "CAPACITY_REACHED"
    wait_for(admitted, "a free place")


def test_a_silent_connection_gives_up_its_place(lone, monkeypatch):
    monkeypatch.setattr(openenv, "IDLE_LIMIT", 0.01)
    with socket_to(lone) as socket:
        assert json.loads(socket.recv())["data"]["code"] == "SESSION_ERROR"


def test_pages_of_other_sites_are_refused(lone):
    with pytest.raises(InvalidStatus):
        socket_to(lone, origin="https://elsewhere.example")
    assert httpx.post(f"{lone}/reset", headers={"Origin": "https://elsewhere.example"}).status_code == 403
    assert httpx.post(f"{lone}/reset", headers={"Origin": lone}).status_code == 200


def test_the_product_serves_them_without_a_login(product):
    with product.serve("--envs") as served, socket_to(f"{served.url}/env/k8s-autoscaler") as socket:
        assert ask(socket, "reset", seed=1)["done"] is False
        assert httpx.post(f"{served.url}/env/vitascale/reset").json()["observation"]["current_load"] == 396.0
