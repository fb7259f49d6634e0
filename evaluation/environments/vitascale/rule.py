"""VitaScale's own baseline: grow above 80% utilisation and shrink below 30%."""

from evaluation.environments.vitascale.episode import Action, Observation
from evaluation.environments.vitascale.tracks import FEWEST, INSTANCE_CAPACITY


def rule(seen: Observation) -> Action:
    load, fleet = seen.current_load, seen.instance_count
    capacity = fleet * INSTANCE_CAPACITY
    if load > 0.85 * capacity or seen.cpu_util > 0.80:
        return Action("scale_up", min(10, max(1, int((load - capacity * 0.7) / INSTANCE_CAPACITY))))
    if load < 0.35 * capacity and fleet > FEWEST and seen.cpu_util < 0.30:
        spare = int((capacity * 0.35 - load) / INSTANCE_CAPACITY)
        return Action("scale_down", max(1, min(spare, fleet - FEWEST)))
    return Action("do_nothing")
