import json
import signal
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from controlplane.contracts.errors import InputError
from controlplane.contracts.options.train import Options
from controlplane.contracts.replay import ReplaySettings
from controlplane.contracts.reward import DEFAULTS, Breakdown
from controlplane.records.artifacts import save_artifact
from evaluation.environments.autoscaler import K8sAutoscalerEnv
from evaluation.environments.autoscaler.agent import ACTING_LAYERS, Agent, AgentRule, Design, features
from evaluation.environments.autoscaler.plant import synthetic_trace
from evaluation.environments.autoscaler.stored import find_agent, save_agent
from evaluation.replay.compare import Replay
from evaluation.replay.play import play_controller
from evaluation.replay.staging import set_stage
from evaluation.replay.stored import stored_rules
from tests.support.programs import missing, wait_for

DESIGN = Design(algorithm="dqn", max_replicas=50, timeout=120, thresholds=DEFAULTS)


@pytest.fixture
def rl():
    if not find_spec("stable_baselines3"):
        missing("the extra rl")


def always(action):
    weights = {}
    for layer, shape in zip(ACTING_LAYERS["dqn"], [(1, 9), (1, 1), (5, 1)], strict=True):
        weights |= {f"{layer}.weight": np.zeros(shape), f"{layer}.bias": np.zeros(shape[0])}
    weights["q_net.q_net.4.bias"][action] = 1
    return Agent(DESIGN, weights)


@pytest.mark.filterwarnings("error::UserWarning")
def test_it_passes_the_checker_of_stable_baselines(rl):
    from stable_baselines3.common.env_checker import check_env

    check_env(K8sAutoscalerEnv())


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_the_plain_arrays_choose_as_the_network_does(rl, algorithm):
    from evaluation.environments.autoscaler.training import Learner

    learner = Learner(K8sAutoscalerEnv(), Options(algorithm=algorithm))
    states = np.random.default_rng(0).uniform(-1, 1, (200, 9)) * [200, 100, 100, 100, 50, 9, 1, 1, 1]
    expected, _ = learner.model.predict(np.array([features(one, 50) for one in states]), deterministic=True)
    assert list(map(learner.agent().act, states)) == expected.tolist()
    assert len(set(expected)) > 1


def test_an_agent_only_proposes():
    stage, _ = set_stage(synthetic_trace(), ReplaySettings(warmup="46h", max_replicas=45))
    shrinking, growing = (play_controller(stage, AgentRule(always(one))).timeline.desired for one in (0, 4))
    shrank = np.flatnonzero(np.diff(shrinking) < 0)
    assert len(shrank) and (shrinking[shrank + 1] >= stage.need[shrank]).all()
    assert growing[-1] == growing.max() == 45
    assert np.diff(np.flatnonzero(np.diff(growing))).min() == 5  # ticks, as in the environment


@pytest.mark.django_db
def test_a_stored_agent_comes_back_and_a_false_one_is_refused():
    save_agent(always(3), "steady", {})
    assert find_agent("steady").act(np.zeros(9)) == 3
    save_artifact("agent", "false", b"not arrays", {"design": DESIGN})
    with pytest.raises(InputError, match="cannot be used"):
        find_agent("false")


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("provenance", "refused"),
    [
        ({"start": 0, "end": 47 * 3600}, True),
        ({"start": 0, "end": 46 * 3600}, False),  # only the warm-up
        ({"start": 0, "end": 3600, "earlier_periods": [[0, 47 * 3600]]}, True),
        ({"start": 0, "end": 47 * 3600, "synthetic": True}, False),
    ],
)
def test_an_agent_is_refused_on_the_period_that_it_learnt_from(provenance, refused):
    save_agent(always(4), "greedy", provenance)
    settings = ReplaySettings(warmup="46h", max_replicas=90, policy=("greedy",))
    replay = Replay(synthetic_trace(), settings, stored_rules(["greedy"]))
    assert ("trained on the period" in replay.run().verdict) == refused
    assert (replay.timelines["greedy"].desired[-1] == 90) != refused


@pytest.mark.parametrize(
    "fields",
    [{"steps": 0}, {"save_as": "HPA"}, {"cpu_high": 10}, {"checkpoint_every": 0}, {"min_replicas": 60}],
)
def test_it_refuses_bad_options(fields):
    with pytest.raises(InputError):
        Options(**fields)


def test_training_learns_and_leaves_a_policy_that_replays_without_pytorch(rl, product, tmp_path):
    result = product.json("train", "--steps", 6000, "--checkpoint-every", 4000, "--learning-rate", 0.001)
    rewards = result["rewards"]
    assert rewards["agent"] > max(rewards["random"], rewards["do-nothing"])
    assert (result["checkpoints"], result["curve"][-1]["step"]) == (["dqn@4000"], 6000)
    assert set(result["curve"][0]["parts"]) == set(Breakdown._fields)

    trace = tmp_path / "load.csv"
    trace.write_text(
        "timestamp,requests\n" + "".join(f"2026-01-05T10:{n:02}:00Z,{600 + n % 7 * 40}\n" for n in range(60))
    )
    arguments = ["replay", trace, "--policy", "dqn", "--no-save", "--json"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *product.command(*arguments)[1:]],
        env=product.env,
        capture_output=True,
        text=True,
    )
    assert [one["policy"] for one in json.loads(done.stdout)["outcomes"]] == ["dqn"]
    assert " numpy\n" in done.stderr and " torch\n" not in done.stderr


def test_ctrl_c_saves_a_checkpoint_to_go_on_from(rl, product):
    product.run("token")
    with product.process(
        "train",
        "--algorithm",
        "ppo",
        "--steps",
        500_000,
        "--checkpoint-every",
        500,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        wait_for(lambda: product.query("select id from controlplane_artifact"), "a checkpoint")
        process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    ((state, result),) = product.query("select state, result from controlplane_run")
    last = f"ppo@{json.loads(result)['steps']}"
    assert (process.returncode, state) == (130, "cancelled")
    assert f"--start-from {last}" in said
    assert product.json("train", "--algorithm", "ppo", "--steps", 10, "--start-from", last)["policy"] == "ppo"
