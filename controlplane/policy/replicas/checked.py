"""A stored rule, used only where its provenance allows."""

import hashlib
from collections.abc import Callable

from controlplane.contracts.durations import format_duration
from controlplane.contracts.entities import Service
from controlplane.contracts.forecast import Forecast, Provenance
from controlplane.policy.replicas.objective import ObjectiveRule
from controlplane.policy.replicas.rule import Plan, ReplicaRule
from controlplane.policy.replicas.settings import SizingSettings

SETTINGS_SCHEMA = hashlib.sha256(" ".join(SizingSettings.__struct_fields__).encode()).hexdigest()[:16]

# Why a rule may not size this service at this time, or None.
Objection = Callable[[Service, float], str | None]


class CheckedRule:
    """Once refused for a service, it sizes that service reactively and says why in every plan."""

    def __init__(self, name: str, rule: ReplicaRule, objection: Objection) -> None:
        self.refusals: dict[str, str] = {}  # by service
        self._name, self._rule, self._objection = name, rule, objection
        self._reactive = ObjectiveRule()

    def plan(self, service: Service, forecast: Forecast | None, now: float) -> Plan:
        if service.name not in self.refusals and (cause := self._objection(service, now)):
            self.refusals[service.name] = (
                f"The policy {self._name} was refused, so sizing is reactive: {cause}."
            )
        if refusal := self.refusals.get(service.name):
            return Plan(self._reactive.plan(service, None, now).replicas, refusal)
        return self._rule.plan(service, forecast, now)


def tuned_rule(name: str, settings: SizingSettings, about: Provenance) -> CheckedRule:
    def objection(service: Service, now: float) -> str | None:
        if about.schema != SETTINGS_SCHEMA:
            return "it was tuned for another version of the rule"
        if not about.horizon / 2 <= service.startup <= about.horizon * 2:
            return f"it was tuned for a start-up of {format_duration(about.horizon)}"
        if about.start is not None and about.end is not None and about.start <= now < about.end:
            return "it was tuned on the period that is being judged"
        return None

    return CheckedRule(name, ObjectiveRule(settings), objection)
