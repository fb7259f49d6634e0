"""Failures during live control. They share one deployment, so each also meets what the others left behind."""

import signal

import pytest

from tests.drills.site import running_site
from tests.support.programs import wait_for

DELIVER = "from workers.app import PERFORM, app; app.send_task(PERFORM, [{run}], queue='control')"


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    with running_site(lab, tmp_path_factory.mktemp("site")) as running:
        yield running


def test_a_task_that_is_delivered_twice_runs_once(site):
    before = site.row("holder, attempts")
    site.product.run("shell", "-c", DELIVER.format(run=site.run))
    site.await_idle_worker()  # it takes its messages in order, so it has dealt with that one
    assert site.row("holder, attempts") == before
    site.check()


def test_redis_restarts(site):
    before = site.row("holder, attempts")
    interrupted = site.interrupt_a_write(site.redis.stop)
    site.await_scaled(interrupted)
    site.await_scaled(site.overload())  # control needs no broker
    waiting = site.start("control", site.options | {"duration": "1s"})
    site.redis.start()
    wait_for(lambda: site.row("state", waiting) == ("finished",), "the run that was started in the outage")
    assert site.row("holder, attempts") == before
    site.check()


def test_redis_hangs(site):
    site.redis.signal(signal.SIGSTOP)
    try:
        for _ in range(2):
            site.await_scaled(site.overload())
    finally:
        site.redis.signal(signal.SIGCONT)
    site.check()


@pytest.mark.parametrize("outage", ["restarts", "refuses writes"])
def test_the_database(site, outage):
    fail, recover = {
        "restarts": (site.postgres.stop, site.postgres.start),
        "refuses writes": (lambda: site.refuse_writes(True), lambda: site.refuse_writes(False)),
    }[outage]
    site.interrupt_a_write(fail)  # it lands, and its reply cannot be recorded
    try:
        neglected = site.overload()
        site.await_failed_ticks()
        assert site.namespace.replicas(neglected) == 1
    finally:
        recover()
    site.await_scaled(neglected)
    site.check()


def test_a_long_search_holds_up_neither_the_loop_nor_a_new_one(site):
    search = site.start_search()
    site.check()
    site.await_idle_worker()
    assert site.row("state", search) == ("running",)
    site.cancel(search)


def test_the_leader_freezes_past_its_lease_and_wakes(site):
    (attempts,) = site.row("attempts")
    frozen, name = site.freeze_leader()
    site.await_scaled(name)
    assert site.leader() is not frozen
    assert site.proxy.send(site.proxy.lost[-1]).status == 409  # its write arrives at last
    site.signal(frozen, signal.SIGCONT)
    site.await_idle_worker()  # the old leader has given up its loop
    site.check()
    assert site.row("attempts") == (attempts + 1,)


def test_the_leader_is_killed(site):
    killed = site.kill_leader()
    site.check()
    assert site.leader() is not killed
