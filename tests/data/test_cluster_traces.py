import gzip

import numpy as np
import pytest

from controlplane.adapters.cluster_traces.scenarios import import_scenario, open_cluster_trace
from controlplane.adapters.cluster_traces.usage import read_usage
from controlplane.adapters.tables import Source
from controlplane.contracts.errors import InputError
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario_file import dump_scenario, parse_scenario

TASKS = """\
M1,2,j_1,1,Terminated,1000,1030,100,0.5
M2,1,j_1,1,Terminated,1000,1010,50,0.25
R3_1_2,500,j_1,1,Terminated,1030,1100,100,0.25
task_eA==,1,j_2,12,Terminated,1060,1060,200,0.5
R2_1,1,j_orphan,1,Terminated,1000,1010,100,0.5
M1_1,1,j_3,1,Terminated,1000,1010,100,0.5
M1,1,j_4,1,Running,1000,0,100,0.5
"""
EVENTS = "".join(
    f"{second}000000,,{job},0,7,{event},{user},0,2,0.125,0.0625,0.001,0\n"
    for second, job, event, user in [
        (600, 9, 4, "old="),
        (700, 1, 0, "ada="),
        (702, 1, 1, "ada="),
        (710, 2, 0, "bob="),
        (711, 2, 1, "bob="),
        (742, 1, 2, "ada="),
        (743, 1, 0, "ada="),
        (750, 1, 1, "ada="),
        (800, 1, 4, "ada="),
    ]
)
MACHINES = "".join(
    f"m_1,{60 * minute + second},{101 if minute == 2 else 20 + minute},90,,,1.5,1.5,5\n"
    for minute in [*range(10), *range(20, 31)]
    for second in (0, 30)
)
USAGE = "".join(
    f"{start}000000,{end}000000,5,{task},7,0.25,0.125" + ",0.5" * 13 + "\n"
    for start, end, task in [(600, 900, 0), (600, 900, 1), (900, 1200, 0), (900, 1050, 1)]
)


@pytest.fixture
def source(tmp_path):
    def source(content):
        (tmp_path / "trace.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(tmp_path / "trace.csv")

    return source


def test_alibaba_jobs_keep_their_dags(source):
    scenario, notes = import_scenario(source(TASKS.replace("j_orphan", "j_5")))
    first, second = scenario.dags
    assert [(task.name, task.after, task.cpu, task.duration) for task in first.tasks] == [
        ("t1", (), 2, 30),
        ("t2", (), 0.5, 10),
        ("t3", ("t1", "t2"), 24, 70),
    ]
    assert (first.at, second.at, second.tasks[0].duration, scenario.synthetic) == (0, 60, 1, False)
    assert "Kept: the 2 of 4 chosen jobs that have a whole DAG" in notes


def test_a_deadline_allows_for_tasks_that_overlapped(source):
    overlapping = "M1,1,j_1,1,Terminated,100,1100,100,0.5\nR2_1,1,j_1,1,Terminated,100,1100,100,0.5\n"
    assert import_scenario(source(overlapping))[0].dags[0].deadline == 2 * 2000 + 300


def test_each_google_submission_is_a_request(source):
    scenario, notes = import_scenario(source(EVENTS))
    assert [(one.tenant, one.at, one.duration, one.cpu) for one in scenario.requests] == [
        ("user-1", 0, 40, 4),
        ("user-2", 10, 89, 4),
        ("user-1", 43, 50, 4),
    ]
    assert any("outlast the file" in note for note in notes)


def test_usage_is_a_dataset_with_honest_gaps(source):
    (machine,) = read_usage(*open_cluster_trace(source(MACHINES)), most=5)
    np.testing.assert_allclose(machine.cpu[:4], [0.2, 0.21, np.nan, 0.23])
    assert np.isnan(machine.memory).sum() == 10
    (job,) = read_usage(*open_cluster_trace(source(USAGE)), most=5)
    assert (job.start, job.step, job.cpu.tolist()) == (600, 300, [0.5, 0.375])


def test_usage_becomes_a_service_and_a_long_gap_an_outage(source):
    scenario, _ = import_scenario(source(MACHINES))
    rates = scenario.services[0].load.rates
    assert rates[0] / rates[-1] == 20 / 50
    assert [(fault.at, fault.duration) for fault in scenario.faults] == [(600, 600)]


@pytest.mark.parametrize(
    "clean", [TASKS, EVENTS, MACHINES, USAGE], ids=["tasks", "events", "machines", "usage"]
)
def test_the_way_of_saving_changes_nothing(source, clean):
    saved = "\ufeffCluster trace\n\n" + clean.replace(",", ";").replace(".", ",") + "\n;;;\n"
    expected, _ = import_scenario(source(clean))
    assert import_scenario(source(gzip.compress(saved.replace("\n", "\r\n").encode())))[0] == expected
    assert parse_scenario(dump_scenario(expected)) == expected


def test_the_risk_model_is_scored_on_imported_usage(source):
    simulation = Simulation(import_scenario(source(MACHINES))[0])
    simulation.run()
    risks = {one.risk: one.samples for one in simulation.controller.predictor.report().risks}
    assert risks["overload"] > 10 and risks["oom"] > 0


def test_another_table_is_refused(source):
    with pytest.raises(InputError, match="published columns"):
        import_scenario(source("timestamp,requests\n1700000000,5\n"))


def test_admission_placement_and_dags_run_on_imported_work(source, product, tmp_path):
    arguments = ("import-scenario", source(TASKS).path, tmp_path / "work.yaml")
    assert product.json(*arguments)["dags"] == 2
    assert "--overwrite" in product.refusal(*arguments)
    result = product.json("simulate", tmp_path / "work.yaml")
    assert all(result["roles"][role]["selected"] >= 4 for role in "CEH")


@pytest.mark.parametrize(
    ("name", "field", "count"),
    [
        ("alibaba-2018-batch_task", "dags", 500),
        ("alibaba-2018-machine_usage", "services", 2),
        ("google-2011-task_events", "requests", 500),
        ("google-2011-task_usage", "services", 10),
    ],
)
def test_the_published_files_are_read(shared, name, field, count):
    scenario, _ = import_scenario(Source(shared / "formats" / f"{name}.csv"))
    assert len(getattr(scenario, field)) == count
