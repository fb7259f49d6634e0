import os
import signal

import numpy as np
import psutil
import pytest

from controlplane.contracts.options import parse_options
from controlplane.models import Run
from controlplane.records import runs
from controlplane.records.artifacts import load_trace, save_trace
from controlplane.records.recorder import RunRecorder
from controlplane.records.series import read_series, save_series
from controlplane.records.times import from_now
from controlplane.simulation.traffic import shop_traffic
from tests.support.programs import wait_for
from tests.support.traffic import write_traffic
from workers.job import Job, perform


@pytest.fixture
def options():
    trace = save_trace(shop_traffic(0.0, 0.05, np.random.default_rng(0)))
    return parse_options("replay", {"trace": trace.pk, "policy": ["coordinated", "fixed"]})


def abandon(run):
    Run.objects.filter(pk=run.pk).update(lease_until=from_now(-1))
    runs.recover_abandoned()
    return Run.objects.get(pk=run.pk)


@pytest.mark.django_db(transaction=True)
class TestStates:
    def test_a_task_that_is_delivered_twice_runs_once(self, options):
        run = runs.create_run(options)
        assert perform(run.pk).state == "finished"
        assert perform(run.pk) is None

    def test_a_cancelled_run_never_starts(self, options):
        run = runs.create_run(options)
        runs.cancel(run)
        assert perform(run.pk) is None
        assert Run.objects.get().state == "cancelled"

    def test_a_running_run_stops_when_cancelled(self, options):
        def cancel_and_wait(share, note):
            runs.cancel(run)
            wait_for(lambda: Run.objects.get().note)  # the heartbeat has been round

        run = runs.create_run(
            parse_options("replay", {"trace": save_trace(shop_traffic(0.0, 3, np.random.default_rng(0))).pk})
        )
        assert perform(run.pk, cancel_and_wait).state == "cancelled"

    def test_a_failure_is_recorded_with_its_cause(self):
        run = perform(runs.create_run(parse_options("replay", {"trace": 999})).pk)
        assert (run.state, run.error) == ("failed", "there is no stored trace 999")

    def test_a_worker_that_lost_its_lease_records_nothing_more(self, options):
        run = runs.claim(runs.create_run(options).pk)
        runs.recover_abandoned()
        assert Run.objects.get().state == "running"
        assert abandon(run).state == "interrupted"
        with pytest.raises(runs.StoppedError):
            RunRecorder(run).flush()
        runs.end(run, Run.State.FINISHED)
        assert Run.objects.get().state == "interrupted"

    @pytest.mark.parametrize(("foreground", "state"), [(False, "queued"), (True, "interrupted")])
    def test_only_a_workers_run_is_resumed(self, options, monkeypatch, foreground, state):
        monkeypatch.setattr(type(options), "resumable", True)
        assert abandon(runs.claim(runs.create_run(options, foreground=foreground).pk)).state == state

    def test_a_command_that_was_only_away_goes_on(self, options):
        run = runs.claim(runs.create_run(options, foreground=True).pk)
        assert abandon(run).state == "interrupted"
        RunRecorder(run).flush()
        with Job(run) as job:
            wait_for(lambda: Run.objects.filter(state="running", error="", finished_at=None).exists())
            job.progress(0.5)

    def test_children_finish_with_no_other_worker(self, options):
        with Job(runs.claim(runs.create_run(options).pk)) as job:
            children = job.fan_out([options, parse_options("replay", {"trace": 999})])
        assert [child.state for child in children] == ["finished", "failed"]

    def test_a_trace_is_stored_once_and_comes_back_whole(self):
        trace = shop_traffic(0.0, 0.05, np.random.default_rng(0))
        trace.rates[3] = np.nan
        assert save_trace(trace).pk == save_trace(trace).pk
        assert load_trace(save_trace(trace).pk).digest == trace.digest

    def test_series_come_back_across_chunks_with_their_gaps(self, options):
        run, times = runs.create_run(options), 15.0 * np.arange(12_000)
        values = np.where(times == 86_400, np.nan, times)
        save_series(run, "hpa", "web", times, {"demand": values})
        read = read_series(run, "hpa", "web", 86_385, 86_415)
        np.testing.assert_equal(read, {"at": [86_385, 86_400, 86_415], "demand": [86_385, np.nan, 86_415]})


def test_a_killed_worker_leaves_no_run_running_and_later_runs_still_work(product, tmp_path):
    def state(run):
        return product.query(f"SELECT state FROM controlplane_run WHERE id = {run}")[0][0]

    def start(**options):
        reply = server.api.post("/api/v1/runs/", json={"kind": "replay", "options": {"trace": 1, **options}})
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    product.run("replay", write_traffic(tmp_path / "shop.csv", days=20), "--policy", "fixed")
    with product.serve() as server:
        doomed = start(warmup="1h")
        wait_for(lambda: state(doomed) == "running")
        [(holder,)] = product.query(f"SELECT holder FROM controlplane_run WHERE id = {doomed}")
        os.kill(int(holder.split(":")[1]), signal.SIGKILL)
        product.query("UPDATE controlplane_run SET lease_until = started_at")  # in place of waiting it out
        wait_for(lambda: state(doomed) == "interrupted")
        later = start(policy=["hpa"])
        wait_for(lambda: state(later) == "finished")
        [(holder,)] = product.query(f"SELECT holder FROM controlplane_run WHERE id = {later}")
    wait_for(lambda: not _alive(int(holder.split(":")[1])), "the worker to end with its killed parent")


def _alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
