"""What the validator must remember between observations."""

from dataclasses import dataclass, field

from controlplane.contracts.actions import Action
from controlplane.contracts.entities import MAX_METRIC_AGE, Envelope, Kind, Service
from controlplane.contracts.snapshot import Snapshot

HEALTHY_OBSERVATIONS = 3
DISRUPTION_COOLDOWNS = 3  # a disrupted service rests this many start-up times
RESTART_LIMIT, RESTART_WINDOW = 2, 3600.0


@dataclass(slots=True)
class Streak:
    """Healthy observations in a row, each with a metric timestamp of its own."""

    count: int
    first: float
    last: float


@dataclass
class Guards:
    may_write: bool = False
    now: float = 0.0  # of the latest observation
    halted: str | None = None  # why nothing may be written now: paused, or another writer holds the scope
    blocked: dict[str, str] = field(default_factory=dict)  # resource -> its unresolved operation
    healthy: dict[str, Streak] = field(default_factory=dict)
    changed_in: dict[str, int] = field(default_factory=dict)  # resource -> revision of its latest change
    last_write: dict[str, float] = field(default_factory=dict)
    last_disruption: dict[str, float] = field(default_factory=dict)
    restarts: dict[str, list[float]] = field(default_factory=dict)
    retry_at: dict[tuple[str, str], tuple[float, str]] = field(default_factory=dict)  # after a refusal

    def observe(self, snapshot: Snapshot) -> None:
        self.now = snapshot.at
        for kind, names in snapshot.changed.items():
            table = snapshot.tables[kind]
            for name in names:
                key, entity = kind.key(name), table.get(name)
                if entity is None:
                    self._forget(key)
                    continue
                self.changed_in[key] = snapshot.revision
                if kind is Kind.SERVICE:
                    self._count(key, _healthy_service_at(entity, snapshot.at))
                elif kind is Kind.ENVELOPE:
                    self._count(key, _healthy_envelope_at(entity, snapshot.at))

    def note_write(self, action: Action, at: float) -> None:
        target = action.target
        self.last_write[target] = at
        if action.disrupts:
            self.last_disruption[target] = at
        if action.verb == "restart":
            self.restarts[target] = [*self.recent_restarts(target, at), at]

    def recent_restarts(self, target: str, now: float) -> list[float]:
        return [at for at in self.restarts.get(target, ()) if now - at < RESTART_WINDOW]

    def cooldown_left(self, service: Service, now: float) -> float:
        """Seconds until the service may be resized, restarted, moved or shrunk."""
        key, never = service.key, float("-inf")
        rested = max(
            self.last_write.get(key, never) + service.startup,
            self.last_disruption.get(key, never) + DISRUPTION_COOLDOWNS * service.startup,
        )
        return max(0.0, rested - now)

    def proven_healthy(self, key: str, span: float = 0.0) -> bool:
        streak = self.healthy.get(key)
        if streak is None or self.now - streak.last > MAX_METRIC_AGE:
            return False
        return streak.count >= HEALTHY_OBSERVATIONS and streak.last - streak.first >= span

    def _count(self, key: str, measured_at: float | None) -> None:
        if measured_at is None:
            self.healthy.pop(key, None)
        elif (streak := self.healthy.get(key)) is None or measured_at - streak.last > MAX_METRIC_AGE:
            self.healthy[key] = Streak(1, measured_at, measured_at)
        elif measured_at > streak.last:
            streak.count += 1
            streak.last = measured_at

    def _forget(self, key: str) -> None:
        for memory in (self.healthy, self.changed_in, self.last_write, self.last_disruption, self.restarts):
            memory.pop(key, None)
        for attempt in [attempt for attempt in self.retry_at if attempt[0] == key]:
            del self.retry_at[attempt]


def _healthy_service_at(service: Service, now: float) -> float | None:
    usage = service.measured(now)
    if usage is None or usage.demand is None or usage.saturated or usage.doubted:
        return None
    overloaded = usage.demand > service.ready * service.pod_capacity or not service.ready
    slow = usage.latency is not None and usage.latency > (service.latency_slo or usage.latency)
    killed = service.oom is not None and now - service.oom.at < MAX_METRIC_AGE
    return None if overloaded or slow or killed else usage.at


def _healthy_envelope_at(envelope: Envelope, now: float) -> float | None:
    at = envelope.measured_at
    fresh = at is not None and now - at <= MAX_METRIC_AGE
    return at if fresh and envelope.committed_cpu <= envelope.cpu else None
