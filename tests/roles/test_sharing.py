"""Role D when services want more than a limit that they share."""

import pytest
from msgspec.structs import replace

from controlplane.contracts.actions import Scale
from controlplane.contracts.entities import Mode, Usage
from controlplane.policy.replicas import Plan
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario_file import load_scenario, parse_scenario
from tests.roles.desk import NOW, Desk, envelope, service, tenant


class EachWants(dict):
    def plan(self, service, forecast, now):
        return Plan(self[service.name], "The test wants it.")


def sharing(cores, *claims, **tenants):
    """Each claim is a service and the count that it wants. Its tenant has its name, unless it says so."""
    services = [one if one.tenant != "shop" else replace(one, tenant=one.name) for one, _ in claims]
    held = dict.fromkeys((one.tenant for one in services), 0)
    for one in services:
        held[one.tenant] += one.replicas
    owners = [
        tenant(name, envelope="pool", allocated_cpu=held[name], **tenants.get(name, {})) for name in held
    ]
    unused = sum(max(0, one.reserved_cpu - one.allocated_cpu) for one in owners)
    pool = envelope(cores, max_cpu=cores, allocated_cpu=sum(held.values()), reserved_cpu=unused)
    return Desk(pool, *owners, *services, rule=EachWants({one.name: wanted for one, wanted in claims}))


def counts(desk):
    return {action.name: action.replicas for action in desk.actions("D")}


def test_nothing_is_divided_while_all_fits():
    assert counts(sharing(30, (service("a"), 15), (service("b", demand=9), 15))) == {"a": 15, "b": 15}


def test_a_neighbours_present_load_comes_before_headroom_whoever_is_asked_first():
    calm, pressed = (service("calm"), 12), (service("pressed", demand=10), 14)
    for claims in ((calm, pressed), (pressed, calm)):
        assert counts(sharing(14, *claims)) == {"pressed": 10}
        desk = sharing(16, *claims)
        assert counts(desk) == {"pressed": 10, "calm": 6}
        assert max(desk.proposals("D"), key=lambda one: one.score).service == "pressed"


def test_headroom_is_less_urgent_than_any_present_lack_even_while_pods_start():
    starting = service("starting", replicas=10, ready=1, demand=10)
    desk = sharing(99, (starting, 14), (service("pressed", demand=4.1), 5))
    assert max(desk.proposals("D"), key=lambda one: one.score).service == "pressed"


def test_present_loads_that_do_not_all_fit_share_by_weight():
    claims = (service("a", demand=30), 40), (service("b", demand=30), 40)
    assert counts(sharing(24, *claims)) == {"a": 12, "b": 12}
    assert counts(sharing(24, *claims, a={"weight": 2})) == {"a": 16, "b": 8}


def test_headroom_is_given_back_under_the_usual_guards_and_only_as_far_as_is_lacking():
    desk = sharing(20, (service("calm", replicas=16), 16), (service("pressed", demand=10), 10))
    assert (desk.actions("D"), desk.incidents("D")) == ([], ["replica-ceiling"])
    (release,) = desk.later(times=4).proposals("D")
    assert release.action == Scale("calm", 16, 10) and "envelope pool" in release.reason


def test_a_service_keeps_its_present_load_and_a_tenth():
    desk = sharing(20, (service("calm", replicas=16, demand=10), 16), (service("pressed", demand=30), 30))
    assert counts(desk.later(times=4)) == {"calm": 11}


def test_headroom_is_given_back_within_one_tenants_limit():
    calm, pressed = service("calm", replicas=16, tenant="t"), service("pressed", demand=14, tenant="t")
    (release,) = sharing(99, (calm, 16), (pressed, 14), t={"cpu_limit": 20}).later(times=4).proposals("D")
    assert release.action == Scale("calm", 16, 6) and "CPU limit of tenant t" in release.reason


@pytest.mark.parametrize(
    ("calm", "pressed", "tenants"),
    [
        ({"demand": None}, {}, {}),
        ({"usage": Usage(at=NOW, demand=3, doubted=True)}, {}, {}),
        ({"min_replicas": 16}, {}, {}),
        ({}, {}, {"calm": {"reserved_cpu": 16}}),
        ({}, {}, {"pressed": {"cpu_limit": 4}}),
        ({}, {"max_replicas": 4}, {}),
        ({}, {"mode": Mode.ADVISE}, {}),
        ({}, {"scaler": "KEDA"}, {}),
    ],
)
def test_nothing_is_given_back_that_is_unknown_promised_or_of_no_use(calm, pressed, tenants):
    claims = (service("calm", replicas=16, **calm), 16), (service("pressed", demand=10, **pressed), 10)
    assert not sharing(20, *claims, **tenants).later(times=4).actions("D")


def test_room_that_is_given_back_reaches_the_neighbour_in_the_same_tick():
    text = """
        name: x
        duration: 10m
        provider: {max_cpu: 20}
        nodes: [{name: n, count: 6}]
        tenants: [{name: t}]
        services:
          - {name: calm, tenant: t, pod_rps: 1, replicas: 16, load: {rate: 3, noise: 0}}
          - {name: pressed, tenant: t, pod_rps: 1, replicas: 4, load: {rate: 14, noise: 0}}
    """
    simulation = Simulation(parse_scenario(text), replica_rule=EachWants(calm=16, pressed=14))
    simulation.run()
    replicas = simulation.timeline().replicas
    assert replicas[-1, 1] >= 14 and (replicas.sum(axis=1) == 20).all()


@pytest.mark.parametrize("seed", range(3))
def test_in_scarcity_a_tenant_within_its_fair_share_is_served(seed):
    result = Simulation(replace(load_scenario("scarcity"), seed=seed)).run()
    assert result.tenants["shop"].good_share > 0.9 and result.totals.good_share > 0.88


def test_on_full_nodes_no_service_places_headroom_while_another_lacks_pods():
    simulation = Simulation(load_scenario("full-nodes"))
    simulation.run()
    in_the_spike = simulation.timeline().ready[60]  # each load fills about 16 pods, and the nodes take 32
    assert in_the_spike.sum() == 32 and in_the_spike.min() >= 8 and in_the_spike.max() <= 14
