import pytest

from controlplane.contracts.options import parse_options
from controlplane.records import recorder as recording
from controlplane.records import runs
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario_file import load_scenario


@pytest.mark.django_db
def test_a_busy_run_is_saved_in_bounded_batches_however_long_the_pause(monkeypatch):
    monkeypatch.setattr(recording, "MOST_UNSAVED", 10)
    run = runs.claim(runs.create_run(parse_options("simulate", {})).pk)
    recorder = recording.RunRecorder(run, clock=lambda: 0.0)  # so no pause is ever over
    simulation = Simulation(load_scenario("pipelines"), store=recorder.store, recorders=[recorder])
    for _ in range(120):
        simulation.step()
        proposed = simulation.controller.proposed.total()
        assert proposed - run.proposals.count() < 10
    assert proposed > 50
