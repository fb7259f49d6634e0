import signal
import subprocess

from tests.support.programs import wait_for

STORY = """
    select d.at, d.action, j.state from controlplane_decision d
    join controlplane_journalentry j on j.id = d.entry_id where d.run_id = {} order by d.seq
"""


def test_eight_roles_all_propose_and_only_the_six_owners_are_selected(product):
    result = product.json("simulate", "eight-roles")
    assert result["evidence"] == "modelled" and result["synthetic"]
    assert [role for role, count in result["roles"].items() if count["proposed"]] == list("ABCDEFGH")
    assert [role for role, count in result["roles"].items() if count["selected"]] == list("ABCDEH")


def test_a_stopped_run_resumes_to_the_same_result_and_records(product, tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(product.run("simulate", "eight-roles", "--show").stdout)
    whole = product.json("simulate", path)
    with product.process("simulate", path, "--speed", 600, stdout=subprocess.DEVNULL) as process:
        wait_for(lambda: len(product.query(STORY.format(2))) > 60, "some decisions")
        process.send_signal(signal.SIGKILL)
    path.unlink()
    assert "finished, not stopped" in product.refusal("simulate", "--resume", 1)
    product.query("update controlplane_run set lease_until = '2000-01-01 00:00:00' where id = 2")

    assert product.json("simulate", "--resume", 2) == whole | {"run": 2}
    assert product.query(STORY.format(2)) == product.query(STORY.format(1))
    events = "select at, kind, text from controlplane_event where run_id = {} order by seq"
    assert product.query(events.format(2)) == product.query(events.format(1))


def test_an_unknown_scenario_is_refused_with_the_known_ones(product):
    assert "eight-roles" in product.refusal("simulate", "nine-roles")
