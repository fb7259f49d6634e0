"""Our HPA against the real controller, decision for decision. HPA_ROUNDS sets how many each HPA makes.

The HPAs scale ReplicationControllers, whose controller the lab does not run, so no pod ever starts or stops.
Each round instead points the selector at a random set of pods from a fixed pool, in a sync that gets no
metrics. The next sync then sees exactly those pods.
"""

import math
import os
import random
import re
import time
from dataclasses import dataclass
from itertools import pairwise

from controlplane.policy.baselines.hpa import Hpa, HpaSpec, Reading
from tests.lab import objects
from tests.lab.api import stamp
from tests.support.programs import wait_for

ROUNDS, HPAS = int(os.environ.get("HPA_ROUNDS", 12)), 5
FLAG_WINDOW, NEVER = 5, 1800  # the lab's window for an HPA without `behavior`; longer than the test
KIND = "replicationcontrollers"
PERIOD = 0.5  # the lab's: the next sync begins at least this long after a decision
POOL = {"ready": 16, "lapsed": 2, "pending": 4, "starting": 2}
# (behavior, down window, up period): a period of one second is over before the next round.
VARIANTS = [(False, FLAG_WINDOW, 1), (True, 0, 1), (True, 3, 1), (True, 0, NEVER), (True, NEVER, NEVER)]


@dataclass
class Sync:
    at: float
    current: int
    reading: Reading


def draw_set(number):
    """About `number // 4` pods, some of them not ready."""
    draw = random.Random(number)
    odd = {
        state: draw.choice([0, 0, draw.randint(1, most)]) for state, most in POOL.items() if state != "ready"
    }
    counts = odd | {"ready": max(1, min(POOL["ready"], number // 4 - sum(odd.values())))}
    return [f"{state}-{index}" for state, count in counts.items() for index in range(count)]


SETS = {f"set-{number}": draw_set(number) for number in range(4 * 41)}


def make_pool(namespace, owner):
    """Each HPA needs its own: the controller refuses pods that two of them select."""
    for state, count in POOL.items():
        for index in range(count):
            name = f"{state}-{index}.{owner}"
            groups = [owner, *(label for label, pods in SETS.items() if f"{state}-{index}" in pods)]
            spec = {"containers": [objects.container()], "schedulerName": "none"}
            namespace.create(
                "pods", {"metadata": {"name": name, "labels": dict.fromkeys(groups, "in")}, "spec": spec}
            )
            # One that was never ready is left out. One that lost its readiness later still counts.
            changed = time.time() - (700 if state == "starting" else 300)
            ready = {"type": "Ready", "status": str(state == "ready"), "lastTransitionTime": stamp(changed)}
            status = {"phase": "Running", "startTime": stamp(time.time() - 600), "conditions": [ready]}
            if state != "pending":
                namespace.patch("pods", f"{name}/status", {"status": status})


class Subject:
    """One real HPA, and what each of its syncs was shown."""

    def __init__(self, namespace, number):
        self.namespace, self.name, self.random = namespace, f"hpa-{number}", random.Random(number)
        behavior, window, period = VARIANTS[number % len(VARIANTS)]
        target = self.random.choice([30, 50, 70, 85, 120])
        self.spec = HpaSpec(target, False, window, self.random.choice([1, 3]), 40, behavior, period)
        self.syncs = []

    def create(self):
        make_pool(self.namespace, self.name)
        spec, template = self.spec, objects.template(self.name)
        template["metadata"]["labels"] = dict.fromkeys([*SETS, self.name], "in")
        scaled = {"replicas": 6, "selector": {self.name: "in", "set-24": "in"}, "template": template}
        self.namespace.create(KIND, {"metadata": {"name": self.name}, "spec": scaled})
        double = {"type": "Percent", "value": 100, "periodSeconds": spec.up_period}
        behavior = {
            "scaleUp": {"policies": [double, {**double, "type": "Pods", "value": 4}]},
            "scaleDown": {"policies": [double], "stabilizationWindowSeconds": spec.down_window},
        }
        extra = {
            "scaleTargetRef": {"apiVersion": "v1", "kind": "ReplicationController", "name": self.name},
            "behavior": behavior if spec.behavior else None,
        }
        self.namespace.create(
            "horizontalpodautoscalers", objects.hpa(self.name, spec.target, spec.min_replicas, **extra)
        )

    def answer(self, selector):
        at, shown = time.monotonic(), re.search(r"set-\d+", selector)[0]
        current = self.namespace.get(KIND, self.name)["spec"]["replicas"]
        if len(self.syncs) % 2 == 0:
            chosen = {shown: None} | {f"set-{4 * current + self.random.randrange(4)}": "in"}
            self.namespace.patch(KIND, self.name, {"spec": {"selector": chosen}})
            self.syncs.append(Sync(at, current, Reading(math.nan, 0)))
            return {}
        pods, draw = SETS[shown], self.random
        level = self.spec.target * 10 * draw.choice([draw.uniform(0.85, 1.15), draw.lognormvariate(0, 0.8)])
        lost = draw.choice([0, 0, 0.3])
        running = [pod for pod in pods if "pending" not in pod]
        milli = {pod: round(level * draw.uniform(0.8, 1.2)) for pod in running if draw.random() >= lost}
        counted = [used for pod, used in milli.items() if "starting" not in pod]
        missing = len(running) - len(milli)
        self.syncs.append(
            Sync(
                at,
                current,
                Reading(sum(counted) / 1000, len(counted), len(pods) - len(counted) - missing, missing),
            )
        )
        return {f"{pod}.{self.name}": used / 1000 for pod, used in milli.items()}

    def compare(self):
        """(sync, real decision, ours). The real one read its clock between this request and the next."""
        syncs = self.syncs[: 2 * ROUNDS + 1]
        for index, (sync, after) in enumerate(pairwise(syncs)):
            ours = set()
            for early in (True, False):  # earlier wishes as old as they can be, and as young
                hpa = Hpa(self.spec)
                for past, following in pairwise(syncs[: index + 1]):
                    hpa.sync(past.at if early else following.at - PERIOD, past.current, past.reading)
                ours.add(hpa.sync(after.at - PERIOD if early else sync.at, sync.current, sync.reading))
            yield sync, after.current, ours


def test_our_hpa_decides_as_the_real_one_does(lab, namespace):
    subjects = {one.name: one for one in (Subject(namespace, number) for number in range(HPAS))}
    lab.metrics.scripts[namespace.name] = lambda selector: subjects[
        re.search(r"hpa-\d+", selector)[0]
    ].answer(selector)
    for subject in subjects.values():
        subject.create()
    wait_for(lambda: all(len(one.syncs) > 2 * ROUNDS for one in subjects.values()), timeout=60 + 3 * ROUNDS)
    namespace.clear()

    rows = [row for subject in subjects.values() for row in subject.compare()]
    assert [row for row in rows if row[1] not in row[2]] == []
    decided = [(sync, real) for sync, real, ours in rows if sync.reading.sampled and len(ours) == 1]
    print(f"{len(decided)} decisions matched, of {sum(bool(row[0].reading.sampled) for row in rows)}")
    assert len(decided) > 0.7 * ROUNDS * HPAS
    for shown in ("unready", "missing"):
        assert (
            len(
                {
                    (real > sync.current) - (real < sync.current)
                    for sync, real in decided
                    if getattr(sync.reading, shown)
                }
            )
            > 1
        )
