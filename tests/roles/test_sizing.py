"""Role D, with the ways in which other autoscalers have failed their users."""

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks import rightsizing
from controlplane.contracts.actions import MIB, Resize, Scale
from controlplane.contracts.entities import OomKill, Usage
from controlplane.policy.replicas import ObjectiveRule
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario_file import parse_scenario
from tests.roles.desk import NOW, Desk, Wants, envelope, service, tenant


def settled(web, wants, *others):
    return Desk(web, *others, rule=Wants(wants)).later(times=4)


@pytest.mark.parametrize(
    ("limits", "replicas", "cause"),
    [
        ([service(max_replicas=6)], 6, "its maximum"),
        ([service(), tenant(allocated_cpu=4, cpu_limit=7)], 7, "CPU limit"),
        ([service(), tenant(allocated_cpu=4, budget=0.8, cpu_price=0.1)], 8, "budget"),
        ([service(), tenant(envelope="pool"), envelope(9, allocated_cpu=4)], 9, "envelope"),
    ],
)
def test_growth_stops_at_the_nearest_limit_and_names_it(limits, replicas, cause):
    (growth,) = Desk(*limits, rule=Wants(50)).proposals("D")
    assert growth.action.replicas == replicas and cause in growth.reason


def test_no_cooldown_or_rollout_delays_growth():
    desk = Desk(service(replicas=1, demand=0.5), rule=ObjectiveRule())
    desk.guards.note_write(Resize("web", 1, 1, 2, 2), NOW)
    desk.now += 15
    desk.put(service(replicas=1, rolling_out=True, usage=Usage(at=desk.now, demand=10.0)))
    assert desk.actions("D")[0].replicas >= 10


@pytest.mark.parametrize(
    "usage",
    [
        None,
        Usage(at=NOW, demand=None),
        Usage(at=NOW, demand=0.1, doubted=True),
        Usage(at=NOW, demand=1, saturated=True),
    ],
)
def test_missing_or_doubted_data_shrinks_nothing(usage):
    assert not settled(service(usage=usage), 1).actions("D")


def test_stale_data_shrinks_nothing_and_a_real_zero_does():
    desk = settled(service(demand=0.0), 1)
    assert desk.actions("D") == [Scale("web", 4, 1)]
    assert not desk.later(200, measured=False).actions("D")


def test_no_plan_takes_capacity_below_the_present_load():
    assert settled(service(demand=2.5), 1).actions("D") == [Scale("web", 4, 3)]


def test_a_disruption_budget_is_a_floor_with_a_warning():
    (shrink,) = settled(service(demand=1.0, min_available=3), 2).proposals("D")
    assert shrink.action.replicas == 3 and "none to evict" in shrink.reason


def test_a_manual_zero_stays_and_we_never_go_to_zero():
    assert not settled(service(replicas=0, demand=5.0), 9).actions("D")
    assert settled(service(demand=0.0, min_replicas=0), 0).actions("D") == [Scale("web", 4, 1)]


def test_inverted_bounds_change_nothing():
    desk = settled(service(min_replicas=50, max_replicas=2), 4)
    assert (desk.actions("D"), desk.incidents("D")) == ([], ["bounds"])


def test_pending_pods_are_reported_and_do_not_keep_the_count_high():
    web = service(replicas=6, ready=2, unschedulable=4, demand=0.1)
    assert settled(web, 6).incidents("D") == ["no-capacity"]
    assert settled(web, 1).actions("D") == [Scale("web", 6, 1)]


def test_slowness_adds_a_bounded_share_and_only_on_a_second_sample():
    slow = {"latency_slo": 0.5, "usage": Usage(at=NOW, demand=4.0, latency=2.0)}
    desk = Desk(service(**slow))
    assert not desk.later(measured=False).actions("D")
    assert desk.later().actions("D") == [Scale("web", 4, 6)]
    assert not desk.put(service(replicas=6, **slow)).later(times=20).actions("D")


def test_resizes_that_leave_no_trace_stop():
    desk, tries = Desk(), 0
    for _ in range(100):
        desk.now += 30
        desk.put(service(oom=OomKill(at=desk.now, memory=512 * MIB), memory_bounds=(MIB, 4096 * MIB)))
        for resize in desk.actions("D"):
            desk.guards.note_write(resize, desk.now)
            tries += 1
    assert (tries, desk.incidents("D")) == (2, ["resize-undone"])


def test_cpu_of_starting_pods_is_not_sized_for():
    web = service(replicas=3, demand=2.4, cpu_bounds=(0.1, 8.0))
    calm, burning = (replace(web.usage, cpu=cpu) for cpu in (0.64, 4.0))
    desk = Desk(replace(web, usage=calm)).later(60, times=40)
    desk.put(replace(web, ready=2, usage=burning)).later(times=6)
    assert not desk.put(replace(web, usage=calm)).later(60, times=20).actions("D")


@pytest.mark.parametrize("utilisation", [0.35, 0.6, 0.75])
def test_when_cpu_is_the_only_signal_sizing_cannot_spiral_down(utilisation):
    usage = Usage(at=NOW, demand=4 * utilisation, cpu=utilisation)
    web = service(usage=usage, pod_capacity=0.8, unit="cores", cpu_bounds=(0.1, 4.0))
    assert not Desk(web).later(300, times=400).actions("D")


@pytest.mark.parametrize("cpu", [3, 0.5])
def test_cpu_and_memory_settle_without_fighting_the_replica_count(cpu):
    simulation = Simulation(
        parse_scenario(f"""
        name: sizing
        duration: 30h
        tick: 1m
        nodes: [{{name: n, count: 6}}]
        tenants: [{{name: t}}]
        services:
          - {{name: web, tenant: t, load: {{rate: 250, swing: 0.4}},
             cpu: {cpu}, cpu_used: 0.8, cpu_bounds: [0.1, 4],
             memory: 2Gi, memory_used: 600Mi, memory_bounds: [128Mi, 4Gi]}}
        """)
    )
    result, web = simulation.run(), simulation.simulator.state.deployments["web"]
    assert web.cpu == pytest.approx(1.0, rel=0.11)
    assert 600 * MIB < web.memory < 750 * MIB
    assert web.generation <= 6
    assert result.totals.good_share > 0.995


@pytest.mark.parametrize("name", ["steady", "daily", "bursty"])
def test_sizes_are_no_worse_than_the_vpas(name):
    cpu, memory = next(use for workload, *use in rightsizing.workloads(days=5) if workload == name)
    ours, vpa = (
        rightsizing.score(one(cpu, memory), cpu, memory) for one in (rightsizing.ours, rightsizing.vpa)
    )
    assert ours.memory <= vpa.memory and ours.memory_short <= vpa.memory_short
    assert ours.cpu_short <= vpa.cpu_short + 1e-5
    assert ours.cpu <= 1.01 * vpa.cpu or vpa.cpu_short > 0.01


def replicas_under(service_fields, faults=""):
    text = f"""
        name: x
        nodes: [{{name: n, count: 30}}]
        tenants: [{{name: t}}]
        services: [{{name: web, tenant: t, pod_rps: 1, max_replicas: 400, {service_fields}}}]
        faults: [{faults}]
    """
    simulation = Simulation(parse_scenario(text))
    simulation.run()
    return simulation.timeline().replicas[:, 0], simulation.simulator.state.deployments["web"]


def test_load_that_alternates_does_not_make_the_count_flap():
    replicas, _ = replicas_under("replicas: 2, load: {rates: [1.92, 2.33], noise: 0}")
    assert replicas[-1] == 3 and np.count_nonzero(np.diff(replicas)) <= 1, replicas


def test_a_rollouts_surge_does_not_ratchet_the_count_up():
    flat = "load: {rate: 80, noise: 0}, memory_used: 300Mi, memory_bounds: [256Mi, 2Gi]"
    replicas, web = replicas_under(flat, "{kind: oom, at: 30m, service: web, memory_used: 500Mi}")
    assert web.generation == 1 and replicas[120:].max() <= replicas[119]
