"""What a namespace's ResourceQuotas and LimitRanges would admit. The API only says so when a pod is made."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from controlplane.adapters.kubernetes.objects import Limit, LimitRange, PodSpec, Quota, Resources
from controlplane.adapters.kubernetes.pods import requested, resources_of, steady
from controlplane.adapters.kubernetes.quantity import amount, quantity, spell
from controlplane.contracts.capacity import SLACK

Cost = Mapping[str, float]  # by the quota's name for a resource
CPU = "requests.cpu"
_ALIASES = {"cpu": CPU, "memory": "requests.memory", "count/pods": "pods"}
_SCOPES_OF_SERVICES = {"NotTerminating", "NotBestEffort"}


def pod_cost(spec: PodSpec) -> Cost:
    sides = ((side, resource) for side in ("requests", "limits") for resource in ("cpu", "memory"))
    return {"pods": 1.0} | {f"{side}.{resource}": requested(spec, resource, side) for side, resource in sides}


class Claim(NamedTuple):
    """What one Deployment asks of its namespace."""

    pods: int
    unborn: int  # those of them that are not yet made
    cost: Cost


def claimed(claims: Iterable[Claim], name: str) -> float:
    return sum(claim.pods * claim.cost.get(name, 0.0) for claim in claims)


def allowances(quotas: Iterable[Quota], claims: Collection[Claim]) -> dict[str, tuple[float, float]]:
    """(hard, taken) for each resource, by its tightest quota."""
    tightest: dict[str, tuple[float, float]] = {}
    for quota in quotas:
        if quota.spec.scope_selector is not None or not _SCOPES_OF_SERVICES.issuperset(quota.spec.scopes):
            continue
        for spelled, hard in quota.spec.hard.items():
            name = _ALIASES.get(spelled, spelled)
            coming = sum(claim.unborn * claim.cost.get(name, 0.0) for claim in claims)
            # A quota's own count lags behind a pod that was just replaced. A scope may leave pods out.
            least = 0.0 if quota.spec.scopes else claimed(claims, name)
            pair = quantity(hard), max(least, amount(quota.status.used, spelled) + coming)
            tightest[name] = min(pair, tightest.get(name, pair), key=lambda one: one[0] - one[1])
    return tightest


def pods_that_fit(allowed: Mapping[str, tuple[float, float]], cost: Cost) -> tuple[float, str]:
    """How many more, and the resource that ends them."""
    counts = (
        (max(0.0, (hard - taken + SLACK) // cost[name]), name)
        for name, (hard, taken) in allowed.items()
        if cost.get(name)
    )
    return min(counts, default=(math.inf, ""))


def over_quota(allowed: Mapping[str, tuple[float, float]], extra: Cost) -> str | None:
    fitting, name = pods_that_fit(allowed, {name: more for name, more in extra.items() if more > 0})
    return None if fitting >= 1 else f"the namespace's quota of {name} has no room for it"


def _limits(ranges: Iterable[LimitRange], kind: str) -> Iterator[Limit]:
    return (limit for one in ranges for limit in one.spec.limits or () if limit.type == kind)


def highest_limit(ranges: Iterable[LimitRange], resource: str) -> float:
    return min(
        (amount(one.max, resource) or math.inf for one in _limits(ranges, "Container")), default=math.inf
    )


def out_of_range(ranges: list[LimitRange], spec: PodSpec, container: str) -> str | None:
    whole = Resources(
        **{
            side: {
                name: spell(name, size) for name in ("cpu", "memory") if (size := steady(spec, name, side))
            }
            for side in ("requests", "limits")
        }
    )
    for kind, resources in ("Container", resources_of(spec, container)), ("Pod", whole):
        for rule in _limits(ranges, kind):
            for name in ("cpu", "memory"):
                request, limit = amount(resources.requests, name), amount(resources.limits, name)
                most, ratio = amount(rule.max, name), amount(rule.max_limit_request_ratio, name)
                too_large = 0 < most < max(request, limit) - SLACK or 0 < ratio * request < limit - SLACK
                if too_large or 0 < request < amount(rule.min, name):
                    return f"a LimitRange does not allow that {name} for a {kind.lower()}"
    return None
