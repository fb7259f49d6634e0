import hashlib
import json
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controlplane.contracts.errors import InputError
from evaluation.environments.vitascale import TRACKS, Action, Episode
from evaluation.environments.vitascale.controller import ControllerAgent
from evaluation.environments.vitascale.episode import play
from evaluation.environments.vitascale.graders import clamp_score
from evaluation.environments.vitascale.rule import rule
from evaluation.environments.vitascale.tracks import BENCH_TRACKS, DAY_TRACKS, day_demand

KINDS = {"u": "scale_up", "d": "scale_down", "n": "do_nothing", "m": "migrate_load"}
NOTHING = Action("do_nothing")


def plain(observation):
    return json.loads(msgspec.json.encode(observation))


def outcome(episode):
    return episode.score, episode.observation.sla_violation_minutes, episode.observation.cost_so_far


def exact_fit(seen):
    change = max(2, -int(-seen.current_load // 175)) - seen.instance_count
    return Action("scale_up" if change > 0 else "scale_down", min(20, abs(change))) if change else NOTHING


@pytest.mark.parametrize("run", ["rule", "clairvoyant", "random"])
@pytest.mark.parametrize("task", BENCH_TRACKS)
def test_it_matches_the_golden_run_step_for_step(shared, task, run):
    track = json.loads((shared / "specs/vitascale-golden.json").read_text())["tracks"][task]
    golden, episode = track["runs"][run], Episode(task)
    seen, rewards = [plain(episode.observation)], []
    for word in golden["actions"].split():
        action = Action(KINDS[word[0]], int(word[1:]))
        assert run != "rule" or action == rule(episode.observation)
        observation, reward, _, info = episode.step(action)
        seen.append(plain(observation))
        rewards.append(reward)

    demand = day_demand(TRACKS[task], random.Random(TRACKS[task].seed))
    assert (
        hashlib.sha256(",".join(f"{d:.1f}" for d in demand).encode()).hexdigest() == track["day_load_sha256"]
    )
    assert seen[0] == track["reset_observation"]
    assert [one["current_load"] for one in seen] == track["observed_load"]
    assert [row.load for row in episode.history] == track["load"]
    assert {str(row.step): row.failure for row in episode.history if row.failure} == track["events"]
    assert [row.instances for row in episode.history] == golden["fleet"]
    assert rewards == golden["reward"]
    assert {step: seen[int(step)] for step in golden["observations"]} == golden["observations"]
    assert round(episode.total_reward, 4) == golden["total_reward"]
    assert outcome(episode) == (info["final_score"], golden["sla_violation_minutes"], golden["cost"])
    assert info["final_score"] == golden["final_score"]


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (lambda _: NOTHING, [(0.3947, 196, 576.0), (0.4155, 243, 546.0), (0.5019, 300, 479.1)]),
        (rule, [(0.7481, 0, 615.9), (0.5468, 1, 829.8), (0.6492, 5, 958.2)]),
        (exact_fit, [(0.9671, 0, 428.2), (0.8674, 1, 445.8), (0.8988, 30, 487.6)]),
    ],
)
def test_it_gives_the_scores_of_the_original(agent, expected):
    assert [outcome(play(Episode(task), agent)) for task in BENCH_TRACKS] == expected


def test_a_day_plays_all_nine_events_and_four_curriculum_windows():
    rows = play(Episode("hard_day", seed=5), rule).history
    assert [(row.step * 2, row.failure) for row in rows if row.failure] == [
        (minute - minute % 2, event) for minute, event in sorted(TRACKS["hard_day"].events.items())
    ]
    assert sum(bool(row.failure) for row in rows) == 9
    assert sum(row.curriculum and not rows[row.step - 1].curriculum for row in rows) == 4


def test_a_day_shows_only_the_step_just_played():
    episode = Episode("hard_day")
    while not episode.done:
        assert episode.step(NOTHING)[0].current_load == episode.history[-1].load


def test_new_instances_are_paid_at_once_and_serve_two_steps_later():
    episode = Episode("easy_day")
    episode.step(Action("scale_down", 6))
    seen = [episode.step(action)[0] for action in (Action("scale_up", 5), NOTHING, NOTHING)]
    assert [one.starting_instances for one in seen] == [5, 5, 0]
    assert [(row.cost, row.sla_violated) for row in episode.history[1:]] == [
        (0.7, True),
        (0.7, True),
        (0.7, False),
    ]


def test_only_day_tracks_follow_the_seed():
    def loads(task, seed):
        return [row.load for row in play(Episode(task, seed), rule).history]

    assert loads("medium_day", 1) == loads("medium_day", 1) != loads("medium_day", 2)
    assert loads("medium_bench", 1) == loads("medium_bench", 2)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sampled_from(list(TRACKS)), st.integers(0, 2**32))
def test_any_play_keeps_the_fleet_reward_and_score_in_range(task, seed):
    generator, episode = random.Random(seed), Episode(task, seed)
    while not episode.done:
        seen, reward, _, _ = episode.step(
            Action(generator.choice(list(KINDS.values())), generator.randint(0, 20))
        )
        assert 2 <= seen.instance_count - (seen.starting_instances or 0) <= seen.instance_count <= 30
        assert -1.2 <= reward <= 0.6
    assert 0.001 <= episode.score <= 0.999


def test_scores_are_clamped():
    assert (clamp_score(0), clamp_score(1)) == (0.001, 0.999)


@pytest.mark.parametrize("fields", [("scale_up", 21), ("scale_up", -1), ("scale_up", 1.5), ("explode", 1)])
def test_it_rejects_an_action_out_of_range(fields):
    with pytest.raises(InputError, match="0 to 20"):
        Action(*fields)


def test_it_refuses_an_unknown_task_and_a_step_past_the_end():
    with pytest.raises(InputError, match="easy_bench"):
        Episode("nightmare")
    with pytest.raises(InputError, match="over"):
        play(Episode(), rule).step(NOTHING)


@pytest.mark.parametrize(
    ("task", "least"), [("easy_bench", 0.93), ("medium_bench", 0.82), ("hard_bench", 0.85)]
)
def test_our_controller_scores_well_with_its_guards_on(task, least):
    episode, agent = Episode(task), ControllerAgent(TRACKS[task])
    healthy = 0
    while not episode.done:
        seen = episode.observation
        healthy = healthy + 1 if seen.current_load <= seen.instance_count * 175 else 0
        action = agent(seen)
        assert action.action_type != "scale_down" or healthy >= 3
        episode.step(action)
    assert episode.score >= least


@pytest.mark.parametrize("task", DAY_TRACKS)
def test_our_controller_beats_the_rule_over_a_day(task):
    seeds = range(500, 505)
    ours = [play(Episode(task, seed), ControllerAgent(TRACKS[task])).score for seed in seeds]
    assert sum(ours) > sum(play(Episode(task, seed), rule).score for seed in seeds)
