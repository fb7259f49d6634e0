import json
import math

import pytest

from controlplane.policy.baselines.hpa import Hpa, HpaSpec, Reading, recommend

HALF = HpaSpec(target=50)


@pytest.mark.parametrize(
    ("current", "reading", "wish"),
    [
        (10, Reading(5.59, 10), 10),  # truncated to 55%, which is within the tolerance
        (10, Reading(5.6, 10), 12),
        (10, Reading(4.5, 10), 10),
        (10, Reading(4.4, 10), 9),
        (25, Reading(14.0, 25), 29),  # exact arithmetic would give 28
        (4, Reading(1.8, 2, unready=2), 4),
        (10, Reading(0.8, 4, unready=6), 2),
        (10, Reading(0.8, 8, missing=2), 6),
        (4, Reading(0.4, 2, missing=2), 4),
        (4, Reading(2.0, 2, missing=2), 4),
        (4, Reading(3.0, 3, missing=1), 6),
    ],
)
def test_it_recommends_as_the_real_calculator_does(current, reading, wish):
    assert recommend(HALF, current, reading) == wish


@pytest.mark.parametrize(("behavior", "counts"), [(False, [4, 8, 10]), (True, [5, 10, 10])])
def test_it_has_both_scale_up_paths(behavior, counts):
    hpa, seen = Hpa(HpaSpec(target=100, by_rate=True, behavior=behavior)), [1]
    for sync in range(3):
        seen.append(hpa.sync(15 * sync, seen[-1], Reading(10, seen[-1])))
    assert seen[1:] == counts


def test_it_waits_one_window_before_its_first_scale_down():
    hpa = Hpa(HALF)
    counts = [hpa.sync(at, 10, Reading(1, 10)) for at in range(0, 301, 15)]
    assert counts == [10] * 20 + [2]


def test_it_holds_without_a_metric_stays_at_zero_and_jumps_to_its_bounds():
    hpa = Hpa(HpaSpec(min_replicas=2, max_replicas=9))
    counts = [hpa.sync(0, current, Reading(math.nan, 0)) for current in (5, 0, 1, 30)]
    assert counts == [5, 0, 2, 9]


@pytest.mark.parametrize(("file", "window"), [("hpa-1s.json", 10.0), ("hpa-200ms.json", 2.0)])
@pytest.mark.parametrize("name", ["no-behavior", "with-behavior"])
def test_it_repeats_the_real_controllers_recorded_decisions(shared, file, window, name):
    rows = json.loads((shared / "lab/traces" / file).read_text())["hpas"][name]["rows"]
    hpa = Hpa(HpaSpec(50, down_window=window, max_replicas=20, behavior=name == "with-behavior"))
    ours = [
        hpa.sync(
            row["t"],
            row["replicas"],
            Reading(row["cpu_m"] * row["ready"] / 1000, row["ready"], row["pending"]),
        )
        for row in rows
    ]
    assert ours == [row["desired"] for row in rows]
