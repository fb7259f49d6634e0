"""The interface between role D and whatever chooses replica counts."""

from typing import NamedTuple, Protocol

from controlplane.contracts.entities import Service
from controlplane.contracts.forecast import Forecast


class Plan(NamedTuple):
    replicas: int
    reason: str  # one sentence for an operator


class ReplicaRule(Protocol):
    def plan(self, service: Service, forecast: Forecast | None, now: float) -> Plan:
        """The count that the service should have now. It may be asked several times for one observation."""
