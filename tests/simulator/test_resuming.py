"""A run that stops after any tick, and is taken up again, leaves the records of one that never stopped."""

import os
import subprocess
import sys

import pytest

from controlplane.contracts.options.simulate import Options
from controlplane.models import Run
from controlplane.records import recorder, runs
from workers.job import perform, run_here

# Its incident opens at 1m and closes after 3m, and an HPA adds pods in several of its ticks.
SPIKE = """
    name: spike
    duration: 5m
    nodes: [{name: n, count: 2}]
    tenants: [{name: t}]
    services:
      - {name: web, tenant: t, max_replicas: 9, load: {rate: 60, spikes: [{at: 1m, duration: 2m, factor: 9}]}}
    faults: [{kind: lost-reply, at: 1m, duration: 1m}]
"""
FEATURES = """
import numpy as np
from controlplane.prediction.features import describe
demand = np.random.default_rng(0).lognormal(3, 0.4, 20_000).astype(np.float32)
origins = np.arange(0, 19_000, 50)
print(describe(demand, origins, 1 + origins % 4, 15, 0.1)[0].tolist())
"""


def records(run):
    return (
        run.result,
        run.counts,
        list(run.events.order_by("seq").values_list("at", "kind", "service", "text")),
        list(run.decisions.exclude(action="").order_by("seq").values_list("at", "action", "entry__state")),
    )


def stop(share, note):
    if note == "Simulating":
        raise runs.StoppedError


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("policy", ["coordinated", "hpa"])
def test_a_run_that_stops_after_every_tick_loses_and_repeats_nothing(policy, monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_EVERY", 0)
    monkeypatch.setattr(recorder, "PAUSE_AFTER_FLUSH", 0)
    options = Options(yaml=SPIKE, policy=policy)
    whole, run = run_here(options), runs.create_run(options)
    while (run := perform(run.pk, stop)).state == Run.State.CANCELLED:
        runs.change(Run.objects.filter(pk=run.pk), state=Run.State.QUEUED)
    assert run.attempts == 21 and records(run) == records(whole)
    if policy == "coordinated":
        incidents = run.events.filter(kind__startswith="incident").order_by("seq")
        assert [event.kind for event in incidents] == ["incident-opened", "incident-closed"]


def test_the_run_that_compiles_the_forecaster_is_like_every_later_one(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    outputs = {subprocess.check_output([sys.executable, "-c", FEATURES], env=env) for _ in range(2)}
    assert len(outputs) == 1
