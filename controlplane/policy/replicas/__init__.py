"""How many replicas a service should have. Role D clamps the answer to bounds and budget."""

from controlplane.policy.replicas.objective import ObjectiveRule
from controlplane.policy.replicas.rule import Plan, ReplicaRule
from controlplane.policy.replicas.settings import SizingSettings

__all__ = ["ObjectiveRule", "Plan", "ReplicaRule", "SizingSettings"]
