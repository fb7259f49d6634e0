import asyncio
from contextlib import closing

import pytest

from controlplane.contracts.errors import InputError
from controlplane.execution.journal import MemoryStore
from evaluation.environments.aiopslab.agent import Agent
from evaluation.environments.aiopslab.contest import contest, solve
from evaluation.environments.aiopslab.protocol import read_reply, write_reply
from evaluation.environments.aiopslab.stand_in import Problem


class Kept(MemoryStore):
    def __init__(self):
        super().__init__()
        self.entries = {}

    def save(self, entry):
        super().save(entry)
        self.entries[entry.operation.id] = entry


def repair(problem, may_write=True, shell=None, max_steps=30):
    """The result, the journal and the patches sent. `shell` stands between the agent and the lab."""
    lab, store, patches, run = problem.lab, Kept(), [], problem.lab.exec_shell

    def exec_shell(command):
        patches.extend([command] * (" patch " in command))
        return shell(command, run) if shell else run(command)

    lab.exec_shell = exec_shell
    with closing(Agent(may_write, store, lambda: lab.simulator.now, lab.pass_time)) as agent:
        result = asyncio.run(problem.play(agent, max_steps))
    return result, list(store.entries.values()), patches


def test_it_beats_the_best_constant_answer():
    scores = contest(range(100, 102))
    assert all(
        scores[task].agent > scores[task].constant for task in ("detection", "localization", "mitigation")
    )
    assert scores["detection"].by_fault["none"] == scores["detection"].by_fault["surge"] == 1


def test_nothing_that_the_agent_reads_names_the_fault():
    result = solve(Problem("localization", "memory-leak", 1))
    assert result.results["success"]
    assert not any("leak" in turn.content.lower() for turn in result.trace if turn.role == "env")


@pytest.mark.parametrize(("fault", "owner", "verb"), [("oom", "D", "resize"), ("crash-loop", "A", "restart")])
def test_a_repair_is_its_owners_proposal_journalled_and_verified(fault, owner, verb):
    result, entries, patches = repair(Problem("mitigation", fault, 1))
    assert result.results["success"]
    assert len(entries) == len(patches)
    assert {
        (one.operation.proposal.owner, one.operation.proposal.action.verb, one.state) for one in entries
    } == {(owner, verb, "verified")}


def test_it_writes_only_when_it_may_and_the_deployment_has_opted_in():
    def not_opted_in(command, run):
        return run(command).replace('"control"', '"advise"')

    for result, _, patches in (
        repair(Problem("mitigation", "oom", 1), may_write=False),
        repair(Problem("mitigation", "oom", 1), shell=not_opted_in),
    ):
        assert (patches, result.results["success"]) == ([], False)
    assert repair(Problem("detection", "oom", 1))[2] == []


def test_a_lost_reply_is_read_back_and_never_sent_again():
    def lossy(command, run):
        reply = run(command)
        return "connection reset" if " patch " in command else reply

    _, (entry,), patches = repair(Problem("mitigation", "crash-loop", 1), shell=lossy)
    assert [step.state for step in entry.steps][:3] == ["pending", "unknown", "verified"]
    assert len(patches) == 1


def test_it_gives_no_all_clear_when_it_cannot_see():
    result, _, _ = repair(Problem("detection", "none"), shell=lambda *_: "kubectl: command not found")
    assert result.trace[-1].content.endswith("submit()\n```")


def test_the_step_limit_ends_a_problem_unanswered():
    results = repair(Problem("detection", "oom"), max_steps=2)[0].results
    assert (results["steps"], results["Detection Accuracy"]) == (2, "Invalid Format")


def test_naming_too_many_services_earns_a_share():
    problem = Problem("localization", "oom")
    graded = problem.grade([*problem.culprits, "innocent"])
    assert graded == {"Localization Accuracy": 50, "success": False, "is_subset": True}


def test_a_reply_comes_back_as_it_was_written():
    command = "kubectl patch -p '{\"a\": 1}'"
    assert read_reply(write_reply("exec_shell", command, thought="Now ```this```")) == (
        "exec_shell",
        [command],
        {},
    )


@pytest.mark.parametrize(
    "reply",
    [
        "submit()",
        "```python\nsubmit()\n```",
        "```\nsubmit()\n```\n```\nsubmit()\n```",
        "```\nsubmit(len('x'))\n```",
        "```\n1\n```",
    ],
)
def test_the_stand_in_rejects_a_malformed_reply(reply):
    with pytest.raises(InputError):
        read_reply(reply)
