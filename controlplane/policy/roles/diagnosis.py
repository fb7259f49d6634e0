"""Role G: what is wrong with a service, judged only by that service and the nodes that it runs on.

A symptom makes a hypothesis. Only later evidence of the same cause confirms it, so one bad sample, or
the same sample seen twice, never does.
"""

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from controlplane.contracts.actions import MIB
from controlplane.contracts.durations import MINUTE, format_duration
from controlplane.contracts.entities import Kind, Node, Service
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Opinion
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.policy.roles.signs import Topic, endangered, present_need, too_slow
from controlplane.policy.situation import Situation

LEAK_SAMPLES, LEAK_SPACING = 5, MINUTE
LEAK_WARNING = 10 * MINUTE  # or this many start-up times, which a rolling restart and a cooldown take
LEAK_WARNING_STARTUPS = 8


class Symptom(NamedTuple):
    topic: Topic
    mark: float  # grows only with new evidence: a metric's timestamp, or a count of restarts
    reason: str
    nodes: Sequence[Node] = ()


class MemorySample(NamedTuple):
    at: float
    memory: float
    load: float  # of one pod


class Diagnosis:
    role = Role.DIAGNOSIS

    def __init__(self, topics: Collection[Topic] = frozenset(Topic)) -> None:
        self._topics = topics
        self._first_marks: dict[str, dict[Topic, float]] = {}
        self._memory: dict[str, deque[MemorySample]] = {}

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        return changed.get(Kind.SERVICE, ())

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        service = situation.snapshot.services.get(subject)
        earlier = self._first_marks.pop(subject, None)
        if service is None or not (service.pods or service.oom):
            self._memory.pop(subject, None)
            return ()
        opinions = []
        for topic, mark, reason, nodes in self._symptoms(situation, service):
            if topic in self._topics:
                first = min(mark, earlier.get(topic, mark)) if earlier else mark
                self._first_marks.setdefault(subject, {})[topic] = first
                told = f"{'Confirmed' if mark > first else 'Hypothesis'}: {reason}"
                opinions.append(
                    situation.advise(
                        self.role, Role.RECOVERY, topic, service, told, confirmed=mark > first, evidence=nodes
                    )
                )
        return opinions

    def _symptoms(self, situation: Situation, service: Service) -> list[Symptom]:
        now = situation.snapshot.at
        symptoms = [
            *_failing_nodes(situation, service),
            *_dying_pods(service, now),
            *self._leak(service, now),
        ]
        if (
            not symptoms
            and service.usage
            and too_slow(service, now)
            and present_need(service, now) <= service.ready
        ):
            reason = "it misses its latency objective although the ready pods should carry the load."
            return [Symptom(Topic.SLOW, service.usage.at, reason)]
        return symptoms

    def _leak(self, service: Service, now: float) -> Iterator[Symptom]:
        usage, limit = service.measured(now), service.memory_limit
        if usage is None or usage.memory is None or limit is None:
            return
        samples = self._memory.get(service.name) or self._memory.setdefault(
            service.name, deque(maxlen=LEAK_SAMPLES)
        )
        if samples and usage.memory < 0.95 * samples[-1].memory:
            samples.clear()
        if not samples or usage.at - samples[-1].at >= LEAK_SPACING:
            samples.append(
                MemorySample(usage.at, usage.memory, present_need(service, now) / max(1, service.ready))
            )
        first, last = samples[0], samples[-1]
        if len(samples) < LEAK_SAMPLES or last.memory <= first.memory:
            return
        steady = all(after.memory > before.memory for before, after in pairwise(samples))
        follows_load = all(after.load > before.load for before, after in pairwise(samples))
        rate = (last.memory - first.memory) / (last.at - first.at)
        left = max(0.0, limit - usage.memory) / rate
        if steady and not follows_load and left <= max(LEAK_WARNING, LEAK_WARNING_STARTUPS * service.startup):
            growth = f"memory grows by {rate * MINUTE / MIB:.1f} MiB a minute whatever the load"
            within = format_duration(max(1, math.ceil(left / MINUTE)) * MINUTE)
            yield Symptom(Topic.MEMORY_LEAK, last.at, f"{growth}, and runs out within {within}.")


def _failing_nodes(situation: Situation, service: Service) -> Iterator[Symptom]:
    if pods := endangered(situation, service):
        nodes = list({node.name: node for _, node in pods}.values())
        # A node's own report is new evidence whenever it still stands later. A risk needs a new sample.
        reported = any(node.pressure or not node.ready for node in nodes)
        mark = situation.snapshot.at if reported else max(node.measured_at or 0.0 for node in nodes)
        where = ", ".join(node.name for node in nodes)
        yield Symptom(
            Topic.NODE_FAILURE, mark, f"failing nodes hold {len(pods)} of its pods: {where}.", nodes
        )


def _dying_pods(service: Service, now: float) -> Iterator[Symptom]:
    if service.oom and service.short_of_memory(now):
        reason = f"a pod was killed for lack of memory at {service.oom.memory / MIB:.0f} MiB."
        yield Symptom(Topic.OUT_OF_MEMORY, service.oom.at, reason)
    elif service.ready < service.replicas:
        if service.usage and (need := present_need(service, now)) > service.replicas:
            reason = (
                f"the load fills {need:.1f} pods, and only {service.ready} of {service.replicas} are ready."
            )
            yield Symptom(Topic.OVERLOAD, service.usage.at, reason)
        if looping := [pod for pod in service.pods if pod.crash_looping]:
            reason = f"crashes repeat in {len(looping)} of its pods, and not for lack of memory."
            yield Symptom(Topic.CRASH_LOOP, sum(pod.restarts for pod in looping), reason)
