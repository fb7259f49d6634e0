"""The specialists A-H. They are deterministic, and they only propose: the validator and the Referee decide."""

from collections.abc import Collection

from controlplane.contracts.ownership import Role
from controlplane.policy.replicas import ObjectiveRule, ReplicaRule
from controlplane.policy.roles.sizing import Sizing
from controlplane.policy.situation import Specialist


def specialists(
    replica_rule: ReplicaRule | None = None, baselines: Collection[Role] = ()
) -> list[Specialist]:
    """A fresh team, in the order in which it is asked. Each role in `baselines` has its plain stand-in."""
    return [Sizing(replica_rule or ObjectiveRule())]
