"""The specialists A-H. They are deterministic, and only propose: the validator and the Referee decide."""

from collections.abc import Collection

from controlplane.contracts.ownership import Role
from controlplane.policy.baselines import roles as plain
from controlplane.policy.replicas import ObjectiveRule, ReplicaRule
from controlplane.policy.roles.admission import Admission
from controlplane.policy.roles.capacity import Capacity
from controlplane.policy.roles.diagnosis import Diagnosis
from controlplane.policy.roles.interference import Interference
from controlplane.policy.roles.placement import Placement
from controlplane.policy.roles.recovery import Recovery
from controlplane.policy.roles.sizing import Sizing
from controlplane.policy.roles.workflow import Workflow
from controlplane.policy.situation import Specialist


def specialists(
    replica_rule: ReplicaRule | None = None, baselines: Collection[Role] = ()
) -> list[Specialist]:
    """A fresh team. Each role in `baselines` has its plain stand-in.

    It is asked in this order, so that advice reaches its recipient within the same cycle.
    """
    team: list[Specialist] = [
        Interference(),
        Diagnosis(),
        Recovery(),
        Capacity(),
        Admission(),
        Sizing(replica_rule or ObjectiveRule()),
        Placement(),
        Workflow(),
    ]
    return [plain.STAND_INS[one.role]() if one.role in baselines else one for one in team]
