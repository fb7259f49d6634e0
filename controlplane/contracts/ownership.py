"""Who may change what. This table holds however the policies evolve."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from controlplane.contracts import actions


class Role(StrEnum):
    RECOVERY = "A"
    CAPACITY = "B"
    ADMISSION = "C"
    SIZING = "D"
    PLACEMENT = "E"
    INTERFERENCE = "F"
    DIAGNOSIS = "G"
    WORKFLOW = "H"


RoleName = Literal["A", "B", "C", "D", "E", "F", "G", "H"]  # as options and reports hold them


@dataclass(frozen=True)
class Charter:
    title: str
    responsibility: str
    authority: str
    owns: tuple[type[actions.BaseAction], ...] = ()
    advises: tuple[Role, ...] = ()


CHARTERS = {
    Role.RECOVERY: Charter(
        "Recovery",
        "Corroborates that a service needs recovery, and routes sizing to D and movement to E.",
        "A bounded restart",
        owns=(actions.Restart,),
        advises=(Role.SIZING, Role.PLACEMENT),
    ),
    Role.CAPACITY: Charter(
        "Provider capacity",
        "Keeps room for reservations, admitted load, allocations and headroom, and returns the rest.",
        "The CPU envelope",
        owns=(actions.SetEnvelope,),
    ),
    Role.ADMISSION: Charter(
        "Admission and fairness",
        "Weighs tenant limits, budget, deadlines, fair share and time in the queue.",
        "Admit, queue or reject one request",
        owns=(actions.Admit, actions.Queue, actions.Reject),
    ),
    Role.SIZING: Charter(
        "Service sizing",
        "Meets each service's objective with the least capacity, in bounded steps.",
        "Replicas, CPU and memory",
        owns=(actions.Scale, actions.Resize),
    ),
    Role.PLACEMENT: Charter(
        "Placement",
        "Finds nodes by readiness, capacity, taints, affinity, risk and failure domain.",
        "First placement and rescheduling",
        owns=(actions.Place, actions.Move),
    ),
    Role.INTERFERENCE: Charter(
        "Interference",
        "Finds fresh contention between tenants that share a node.",
        "None: it advises E",
        advises=(Role.PLACEMENT,),
    ),
    Role.DIAGNOSIS: Charter(
        "Incident diagnosis",
        "Forms a hypothesis from scoped evidence, and waits for later evidence to confirm it.",
        "None: it advises A",
        advises=(Role.RECOVERY,),
    ),
    Role.WORKFLOW: Charter(
        "DAG coordination",
        "Dispatches tasks whose dependencies are done, within deadline, age and concurrency limits.",
        "Mark a task of an accepted DAG runnable",
        owns=(actions.MarkRunnable,),
    ),
}
OWNER = {action: role for role, charter in CHARTERS.items() for action in charter.owns}
