"""The constants of the default rule. Users need not set them; `tune` searches them."""

from typing import Annotated

from msgspec import Meta

from controlplane.contracts.entities import Record


class SizingSettings(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # The share of the error budget that the price is planned for, and the share that feedback steers to.
    plan: Annotated[float, Meta(ge=0.3, le=1.5)] = 0.83
    aim: Annotated[float, Meta(ge=0.5, le=1)] = 0.93
    # Being one day's budget behind raises the logarithm of a usual price by this much.
    feedback: Annotated[float, Meta(ge=0.05, le=3)] = 0.2
    # The highest price while the budget holds, times the error budget.
    ceiling: Annotated[float, Meta(ge=0.1, le=10)] = 0.25
    # How much the minutes after the horizon count, so that a pod that will soon be wanted again is kept.
    foresight: Annotated[float, Meta(ge=0.01, le=2)] = 0.15
    # The pod-minutes that a change must save, in a service of 20 pods.
    change_cost: Annotated[float, Meta(ge=0.1, le=20)] = 0.7
