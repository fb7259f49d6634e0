import pytest

from tests.gateway.trials import FAULTS, PROCESSES, running_drill


@pytest.fixture(scope="module")
def drill(tmp_path_factory):
    with running_drill(tmp_path_factory.mktemp("drill")) as running:
        yield running


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_write_repeats_nothing_and_loses_nothing(drill, fault):
    drill.trial(FAULTS.index(fault))
    assert drill.struck[fault] == 1
    assert set(drill.findings().values()) == {0}, drill.findings()


def test_of_two_controllers_started_together_one_writes(drill):
    drill.wire.on_write = drill.wire.on_other = drill.wire.send
    drill.offer("race")
    together, selected = PROCESSES.Barrier(2), PROCESSES.Queue()
    rivals = [drill.controller(lease=60, together=together, selected=selected) for _ in range(2)]
    idle, busy = sorted(selected.get(timeout=120) for _ in rivals)
    assert idle == 0 < busy
    assert drill.finish("race")
    assert set(drill.findings().values()) == {0}, drill.findings()
