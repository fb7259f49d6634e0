import re

import pytest

from controlplane.contracts.errors import InputError
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario_file import bundled_names, dump_scenario, load_scenario, parse_scenario
from tests.support.product import ROOT

CLEAN = """\
name: small
duration: 90m
nodes:
  - {name: n, count: 2, memory: 16Gi}
tenants:
  - {name: shop}
services:
  - {name: web, tenant: shop, cpu: 0.5, one_per_node: true, mode: control}
dags:
  - {name: etl, tenant: shop, tasks: [{name: a, duration: 1m}, {name: b, after: [a], duration: 1m}]}
faults:
  - {kind: noisy-neighbour, at: 5m, service: web, cpu: 4}
"""


@pytest.mark.parametrize("name", bundled_names())
def test_a_dumped_scenario_reads_back_the_same(name):
    scenario = load_scenario(name)
    assert scenario.name == name and parse_scenario(dump_scenario(scenario)) == scenario


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        CLEAN.replace("duration: 90m", "Duration: 1H 30M").replace("one_per_node: true", "One-Per-Node: Yes"),
        CLEAN.replace("cpu: 0.5", "cpu: 500m").replace("16Gi", "16384 MiB").replace("control", "Control"),
        CLEAN.replace("kind: noisy-neighbour", "Kind: Noisy_Neighbor") + "requests:\n",
        CLEAN.replace("{name: a, duration: 1m}, {", "&a {name: a, duration: 1m}, {<<: *a, ").replace(
            "[a], duration: 1m", "[a]"
        ),
    ],
)
def test_a_file_as_people_type_it_is_the_same_scenario(typed):
    assert parse_scenario(typed) == parse_scenario(CLEAN)


@pytest.mark.parametrize("name", ["no", "007", "1.10"])
def test_a_name_stays_as_it_was_written(name):
    assert parse_scenario(CLEAN.replace("shop", name)).tenants[0].name == name


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cpu: 0.5", "cpus: 0.5", "line 8: services[0].cpus: unknown field; did you mean cpu?"),
        ("cpu: 0.5", "cpu: -1", "services[0].cpu: expected a number >= 0.001"),
        ("cpu: 0.5", "cpu: nan", "services[0].cpu: expected a number"),
        ("cpu: 0.5", "cpu: '0,5'", "services[0].cpu: write '0,5' with a decimal point"),
        ("cpu: 0.5", "cpu: 1,5", "services[0].5: unknown field; write numbers with a decimal point"),
        ("cpu: 0.5", "cpu: 1, CPU: 2", "services[0].CPU: it is given twice"),
        ("cpu: 0.5", "cpu: 64", "services[0].cpu: no node has 64 cores"),
        ("cpu: 0.5", "min_replicas: 50, max_replicas: 10", "services[0].min_replicas: 50 is above"),
        ("cpu: 0.5", "memory_bounds: [2Gi, 1Gi]", "services[0].memory_bounds"),
        ("cpu: 0.5", "load: {rate: 5, rates: [1, 2]}", "services[0].load: give rate or rates"),
        ("90m", "90", "line 2: duration must be a duration with a unit"),
        ("90m", "1:30", "line 2: duration must be a duration with a unit"),
        ("16Gi", "16", "nodes[0].memory: expected a size with a unit"),
        ("web, tenant: shop", "web", "services[0]: missing required field `tenant`"),
        ("web, tenant: shop", "web, tenant: shpo", "services[0].tenant: there is no tenant 'shpo'"),
        ("{name: web,", "{name: a/b,", "services[0].name: use letters"),
        ("  - {name: shop}", "  - {name: shop}\n  - {name: shop}", "tenants[1].name: 'shop' is used twice"),
        ("name: a,", "name: a, after: [b],", "dags[0].tasks: they depend on each other"),
        ("after: [a]", "after: [c]", "dags[0].tasks[1].after: there is no task 'c'"),
        ("noisy-neighbour", "meteor", "faults[0].kind: expected one of node-loss"),
        ("service: web", "service: api", "faults[0].service: there is no service 'api'"),
        ("count: 2", "count: 99999", "nodes: 99,999 nodes are more than the limit"),
        ("90m", "300d\ntick: 1s", "duration: 25,920,000 ticks times services are more than the limit"),
        ("nodes:", "\tnodes:", "line 3: this is not valid YAML"),
        ("90m", "[" * 30 + "]" * 30, "nest 20 levels at most"),
        ("90m", "[" * 100_000, "nest"),
        ("{name: shop}", "&loop {<<: *loop}", "tenants[0]: expected fields"),
        ("small", "\0", "not UTF-8 or UTF-16 text"),
        (CLEAN, "", "the scenario is empty"),
    ],
    ids=lambda text: text[:30],
)
def test_an_error_names_the_field(old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_scenario(CLEAN.replace(old, new))


def test_the_manuals_example_runs():
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/scenarios.md").read_text(), re.DOTALL)[1]
    assert Simulation(parse_scenario(example)).run().totals.good_share > 0.9
