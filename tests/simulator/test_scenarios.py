"""The bundled scenarios, and the simulator's model."""

from functools import cache
from typing import get_args

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from controlplane.contracts.options.simulate import Bundled
from controlplane.contracts.ownership import Role
from controlplane.policy.baselines.hpa import HpaSpec
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario_file import bundled_names, load_scenario, parse_scenario
from controlplane.simulation.simulator import Simulator
from controlplane.simulation.state import State

SHOWCASES = {
    scenario.shows.role: scenario for scenario in map(load_scenario, bundled_names()) if scenario.shows
}


@cache
def eight_roles(*baselines):
    return Simulation(load_scenario("eight-roles"), baselines=baselines).run()


def test_the_form_offers_every_bundled_scenario():
    assert sorted(get_args(Bundled)) == bundled_names()


@pytest.mark.parametrize("role", Role)
@pytest.mark.parametrize("seed", [1, 2])
def test_each_role_beats_its_stand_in_without_harm_elsewhere(role, seed):
    scenario = replace(SHOWCASES[role], seed=seed)
    ours, plain = (Simulation(scenario, baselines=baselines).run().totals for baselines in ([], [role]))
    if scenario.shows.outcome == "provider_cost":
        assert ours.provider_cost < 0.9 * plain.provider_cost
    else:
        assert getattr(ours, scenario.shows.outcome) > getattr(plain, scenario.shows.outcome) + 0.003
    assert (ours.good_share or 0) >= (plain.good_share or 0) - 1e-4
    assert (ours.on_time_share or 0) >= (plain.on_time_share or 0)


@pytest.mark.parametrize("role", Role)
def test_every_role_matters_in_eight_roles(role):
    ours, plain = eight_roles().totals, eight_roles(role).totals
    assert (
        ours.good_share > plain.good_share + 0.0005
        or ours.batch_on_time > plain.batch_on_time
        or ours.provider_cost < 0.9 * plain.provider_cost
    )


def test_every_lost_reply_is_settled():
    assert eight_roles().unresolved_writes == 0


def test_rivals_face_the_same_work_and_a_seed_changes_it():
    scenario = load_scenario("scarcity")
    runs = [
        Simulation(scenario),
        Simulation(scenario, hpa=HpaSpec(60)),
        Simulation(replace(scenario, seed=1)),
    ]
    results = [run.run() for run in runs]
    ours, hpa, reseeded = (run.timeline() for run in runs)
    assert np.array_equal(ours.offered, hpa.offered) and not np.array_equal(ours.offered, reseeded.offered)
    assert [one.offered_at for one in ours.work] == [one.offered_at for one in hpa.work]
    assert results[1].roles["D"].selected == 0 and np.ptp(hpa.replicas[:, 0]) > 3
    assert hpa.allocated_cpu.max() <= scenario.max_cpu


def test_no_request_is_lost_or_made_up():
    simulation = Simulation(load_scenario("scarcity"))
    simulation.run()
    timeline = simulation.timeline()
    queued = [deployment.backlog for deployment in simulation.simulator.state.deployments.values()]
    assert timeline.late.sum() > 0 and timeline.failed.sum() > 0
    answered = (timeline.good + timeline.late + timeline.failed).sum(axis=0)
    assert answered + queued == pytest.approx(timeline.offered.sum(axis=0))


@pytest.mark.parametrize("stop", [40, 110, 240, 350])
def test_a_saved_state_goes_on_as_the_original_does(stop):
    simulation = Simulation(load_scenario("eight-roles"))
    for _ in range(stop):
        simulation.step()
    original = simulation.simulator
    loaded = Simulator(
        original.scenario, msgspec.json.decode(msgspec.json.encode(original.state), type=State)
    )
    for _ in range(40):
        assert loaded.observe().digest == original.observe().digest
        np.testing.assert_equal(loaded.advance(), original.advance())
    assert loaded.state.digest() == original.state.digest()


def untended(fault, minutes=10):
    """Four pods on two nodes and no controller. Returns the last tick's outcome and snapshot."""
    simulator = Simulator(
        parse_scenario(f"""
        name: x
        nodes: [{{name: n, count: 2}}]
        tenants: [{{name: t}}]
        services: [{{name: web, tenant: t, replicas: 4, load: {{rate: 160, noise: 0}}}}]
        faults: [{{at: 1m, {fault}}}]
        """)
    )
    served = [simulator.advance()[0] for _ in range(4 * minutes)]
    return served[-1], simulator.observe()


def test_pods_on_a_lost_node_are_stranded_and_then_replaced():
    served, early = untended("kind: node-loss, node: n-1", minutes=4)
    assert (served.ready, served.failed, len(early.waiting_pods)) == (2, 60 * 15, 0)
    assert len(untended("kind: node-loss, node: n-1")[1].waiting_pods) == 2


def test_a_cascade_warns_and_then_takes_nodes_in_turn():
    nodes = untended("kind: cascade, nodes: [n-1, n-2], every: 5m, warning: 3m", minutes=4)[1].nodes
    assert [(node.ready, node.pressure) for node in nodes.values()] == [(False, False), (True, True)]


def test_a_leak_kills_when_it_reaches_the_limit():
    leak = "kind: memory-leak, service: web, per_minute: 40Mi"
    assert untended(leak, minutes=5)[1].services["web"].oom is None
    assert untended(leak, minutes=7)[1].services["web"].oom is not None


def test_a_crash_loop_takes_its_share_and_ends_with_the_fault():
    web = untended("kind: crash-loop, service: web, share: 0.25")[1].services["web"]
    assert (web.ready, sum(pod.crash_looping for pod in web.pods)) == (3, 1)
    assert untended("kind: crash-loop, service: web, duration: 2m")[0].ready == 4


def test_an_outage_hides_measurements_and_not_the_load():
    served, snapshot = untended("kind: metric-outage")
    assert served.good == 160 * 15
    assert snapshot.services["web"].measured(snapshot.at) is None and snapshot.nodes["n-1"].cpu_used is None


def test_a_price_spike_reaches_the_tenants():
    assert untended("kind: price-spike, factor: 3")[1].tenants["t"].cpu_price == pytest.approx(0.12)


def test_the_pods_of_one_service_that_find_no_node_are_one_incident():
    incidents = Simulation(load_scenario("full-nodes")).run().incidents
    unplaced = sorted(one.subject for one in incidents if one.incident == "unschedulable")
    assert unplaced == ["storefront", "thumbnails-1", "thumbnails-2"]
