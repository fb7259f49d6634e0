"""Our controller as a VitaScale agent: the ordinary cycle and guards, over nothing but the observations."""

from msgspec.structs import replace

from controlplane.contracts.actions import Scale
from controlplane.contracts.backend import Finding, Operation, Proof, Receipt, Reply
from controlplane.contracts.durations import MINUTE
from controlplane.contracts.entities import Mode, Service, Tenant, Usage
from controlplane.contracts.snapshot import Snapshot, World
from controlplane.execution.controller import Controller
from controlplane.policy.roles import specialists
from evaluation.environments.vitascale.episode import LARGEST_ACTION, Action, Observation
from evaluation.environments.vitascale.tracks import FEWEST, INSTANCE_CAPACITY, MOST, Track

NAME = "fleet"
# The share of requests to serve, by difficulty. A burst that strikes unannounced fails whatever the margin.
OBJECTIVES = {1: 0.999, 2: 0.98, 3: 0.95}
NOTHING = Action("do_nothing")


class FleetBackend:
    """A write becomes the step's action, and the next observation verifies it."""

    def __init__(self, track: Track) -> None:
        self.action = NOTHING
        self._track = track
        self._world = World()
        self._world.put(Tenant(name=NAME, tenant=NAME))

    def see(self, seen: Observation) -> None:
        self.action, self._now = NOTHING, float(seen.timestamp * MINUTE)
        self._fleet = Service(
            name=NAME,
            tenant=NAME,
            mode=Mode.CONTROL,
            version=str(seen.timestamp),
            replicas=seen.instance_count,
            ready=seen.instance_count - (seen.starting_instances or 0),
            min_replicas=max(FEWEST, seen.instance_count - LARGEST_ACTION),
            max_replicas=min(MOST, seen.instance_count + LARGEST_ACTION),
            slo=OBJECTIVES[self._track.level],
            startup=self._track.startup * MINUTE,
            pod_capacity=INSTANCE_CAPACITY,
            unit="req/min",
            usage=Usage(at=self._now, demand=seen.current_load),
        )

    def observe(self) -> Snapshot:
        self._world.put(self._fleet)
        return self._world.snapshot(self._now)

    def apply(self, operation: Operation) -> Receipt:
        scale = operation.proposal.action
        if not isinstance(scale, Scale) or self.action is not NOTHING:
            return Receipt(Reply.REFUSED, "A step takes one change of the fleet's size, and nothing else.")
        change = scale.replicas - scale.before
        self.action = Action("scale_up" if change > 0 else "scale_down", abs(change))
        self._fleet = replace(self._fleet, replicas=scale.replicas)
        return Receipt(Reply.ACCEPTED)

    def verify(self, operation: Operation) -> Finding:
        if operation.version == self._fleet.version:
            return Finding(Proof.UNDECIDED, "The step has not been played yet.")
        return Finding(Proof.APPLIED, "The step was played with this action.")

    def fence(self, operation: Operation) -> Receipt:
        return Receipt(Reply.REFUSED, "No write to this fleet is ever lost.")


class ControllerAgent:
    """For one episode. Of the track it knows the rules (start-up delay and lag), and not the load."""

    def __init__(self, track: Track) -> None:
        self._backend = FleetBackend(track)
        self.controller = Controller(self._backend, specialists(), may_write=True)

    def __call__(self, seen: Observation) -> Action:
        self._backend.see(seen)
        self.controller.tick(max_cycles=1)
        return self._backend.action
