"""Role D's CPU and memory: more memory after a kill, and otherwise a step towards the right size."""

import math
from collections.abc import Sequence

from controlplane.contracts.actions import MIB, Resize
from controlplane.contracts.capacity import SLACK, cpu_room, fewest_replicas
from controlplane.contracts.durations import DAY, HOUR
from controlplane.contracts.entities import Service
from controlplane.contracts.feasibility import MAX_RESIZE_FACTOR, may_add_memory, may_disrupt, may_shrink
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Advice, Hold, Opinion
from controlplane.policy.roles.rightsizing import UsageHistory
from controlplane.policy.roles.signs import LIKELY, coming_need, disrupted_since
from controlplane.policy.situation import Situation

OOM_FACTOR, OOM_LEAST = 1.5, 100 * MIB
# A resize replaces every pod, so small differences are left alone.
WORTH_GROWING, WORTH_SHRINKING = 1.05, 0.9


class Resizer:
    def __init__(self) -> None:
        self._histories: dict[str, UsageHistory] = {}
        self._proposed: dict[str, tuple[Resize, float]] = {}
        self._undone: dict[str, tuple[int, float]] = {}  # how often in a row, and when last

    def forget(self, name: str) -> None:
        for memory in (self._histories, self._proposed, self._undone):
            memory.pop(name, None)

    def consider(self, situation: Situation, service: Service, needs: Sequence[Advice]) -> Opinion | None:
        """`needs` is role A's advice that the service lacks memory."""
        now, name = situation.snapshot.at, service.name
        history = self._histories.get(name) or self._histories.setdefault(name, UsageHistory())
        if usage := service.measured(now):
            history.add(service, usage)
        if service.short_of_memory(now):
            history.note_kill(service.memory)
        if self._was_undone(situation, service):
            reason = "Resizes have not changed its size. Something else sets it, so resizing rests."
            return Hold(reason=reason, service=name, incident="resize-undone")
        if needs:
            return self._add_memory(situation, service, needs)
        return self._right_size(situation, service, history) if usage and service.replicas else None

    def _was_undone(self, situation: Situation, service: Service) -> bool:
        """One resize that leaves no trace may be a lost write. From the second, the wait doubles."""
        now, name = situation.snapshot.at, service.name
        if name in self._proposed:
            resize, at = self._proposed[name]
            sent = disrupted_since(situation, service, at)
            if (service.cpu, service.memory) != (resize.cpu_before, resize.memory_before):
                if not situation.guards.cooldown_left(service, now):  # it held
                    del self._proposed[name]
                    self._undone.pop(name, None)
            elif not sent or not situation.guards.cooldown_left(service, now):
                del self._proposed[name]
                if sent:
                    self._undone[name] = self._undone.get(name, (0, now))[0] + 1, now
        times, at = self._undone.get(name, (0, now))
        return times > 1 and now - at < min(DAY, HOUR * 2 ** (times - 2))

    def _add_memory(self, situation: Situation, service: Service, needs: Sequence[Advice]) -> Opinion:
        cause, size = needs[0].reason, f"{service.memory / MIB:.0f} MiB"
        if service.memory_bounds is None or not service.memory:
            reason = f"{cause} It has no memory bounds to grow within, and more replicas would not help."
            return Hold(reason=reason, service=service.name, incident="memory-fixed")
        wanted = max(service.memory * OOM_FACTOR, service.memory + OOM_LEAST)
        memory = _step(service.memory, wanted, _memory_bounds(situation, service, service.memory_bounds), MIB)
        if memory <= service.memory:
            reason = f"{cause} {size} is its ceiling, and more replicas would not help."
            return Hold(reason=reason, service=service.name, incident="memory-ceiling")
        if refusal := may_add_memory(service, situation.snapshot.at, situation.guards):
            return Hold(reason=f"{cause} {refusal.reason}", service=service.name)
        return self._propose(situation, service, service.cpu, memory, cause, needs)

    def _right_size(self, situation: Situation, service: Service, history: UsageHistory) -> Opinion | None:
        now, guards, cpu, memory = situation.snapshot.at, situation.guards, service.cpu, service.memory
        if service.cpu_bounds and cpu and _worth(cpu, target := history.cpu_target(service)):
            # Smaller pods may serve less, and must still carry what is coming.
            least = min(cpu, cpu * coming_need(situation, service) / service.replicas)
            least = least if target < history.full_pod_cpu else 0.0
            room = (
                cpu_room(situation.snapshot, service.tenant)[0]
                if service.tenant in situation.snapshot.tenants
                else 0
            )
            most = max(cpu, math.floor((cpu + room / service.replicas + SLACK) * 100) / 100)
            cpu = min(most, _step(cpu, max(least, target), service.cpu_bounds, 0.01))
            cpu = (
                cpu
                if _worth(service.cpu, cpu) and _fits_a_node(situation, service, cpu, memory)
                else service.cpu
            )
        if service.memory_bounds and memory:
            target, risk = history.memory_target(service), situation.risks.get(service.key)
            threatened = target > memory and risk is not None and (risk.oom or 0.0) >= LIKELY
            if threatened or _worth(memory, target):
                if target > memory:  # a real step, or creeping use would cost many
                    target = max(target, memory * 1.2)
                memory = _step(memory, target, _memory_bounds(situation, service, service.memory_bounds), MIB)
        if may_shrink(service, now, guards):
            cpu, memory = max(cpu, service.cpu), max(memory, service.memory)
        if (cpu, memory) == (service.cpu, service.memory) or may_disrupt(service, now, guards):
            return None
        return self._propose(situation, service, cpu, memory, _basis(service, history, cpu, memory))

    def _propose(
        self,
        situation: Situation,
        service: Service,
        cpu: float,
        memory: float,
        reason: str,
        needs: Sequence[Advice] = (),
    ) -> Opinion:
        resize = Resize(service.name, service.cpu, service.memory, cpu, memory)
        self._proposed[service.name] = resize, situation.snapshot.at
        score = 1.0 if needs else 0.55 if cpu > service.cpu or memory > service.memory else 0.35
        return situation.propose(
            Role.SIZING, resize, service, reason, score=score, recovery=bool(needs), parents=needs
        )


def _basis(service: Service, history: UsageHistory, cpu: float, memory: float) -> str:
    """The figures behind what changes, and no others."""
    facts = []
    if cpu != service.cpu:
        facts.append(f"At their busiest, its pods together use {history.total_cpu:.2f} cores.")
        if history.coming_cpu < history.total_cpu and fewest_replicas(service) >= service.max_replicas:
            facts.append(f"Going by earlier weeks, today should need {history.coming_cpu:.2f}.")
        if history.full_pod_cpu:
            facts.append(f"A full pod uses {history.full_pod_cpu:.2f} cores.")
    if memory != service.memory:
        facts.append(f"One pod has needed up to {history.peak_memory / MIB:.0f} MiB.")
    return " ".join(facts)


def _worth(size: float, target: float) -> bool:
    return not size * WORTH_SHRINKING < target < size * WORTH_GROWING


def _step(size: float, target: float, bounds: tuple[float, float], unit: float) -> float:
    rounded = round(math.ceil(target / unit - SLACK) * float(unit), 6)
    least, most = max(size / MAX_RESIZE_FACTOR, bounds[0]), min(size * MAX_RESIZE_FACTOR, bounds[1])
    return max(min(size, least), min(rounded, max(size, most)))


def _memory_bounds(
    situation: Situation, service: Service, bounds: tuple[float, float]
) -> tuple[float, float]:
    """A pod that is larger than every node would never run."""
    nodes = situation.snapshot.nodes.values()
    if not nodes or any(node.memory >= bounds[1] for node in nodes):
        return bounds
    return bounds[0], max(node.memory for node in nodes)


def _fits_a_node(situation: Situation, service: Service, cpu: float, memory: float) -> bool:
    nodes = situation.snapshot.nodes.values()
    return cpu <= service.cpu or not nodes or any(node.cpu >= cpu and node.memory >= memory for node in nodes)
