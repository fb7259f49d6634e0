"""The constants of the default rule. Users need not set them; `tune` searches them."""

from typing import Annotated

from msgspec import Meta

from controlplane.contracts.entities import Record


class SizingSettings(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # The share of the error budget that the price is planned for, and the share that feedback steers to.
    plan: Annotated[float, Meta(ge=0.3, le=1.5)] = 0.85
    aim: Annotated[float, Meta(ge=0.5, le=1)] = 0.93
    # Being one day's budget behind raises the logarithm of a usual price by this much.
    feedback: Annotated[float, Meta(ge=0.05, le=3)] = 0.7
    # The highest price while the budget holds, as what the whole budget is then worth over the pods' cost.
    ceiling: Annotated[float, Meta(ge=0.05, le=10)] = 0.13
    # How much the minute after the horizon counts, so that a pod that will soon be wanted again is kept.
    foresight: Annotated[float, Meta(ge=0.01, le=2)] = 0.15
    # The pod-minutes that a change must save, in a service of 20 pods.
    change_cost: Annotated[float, Meta(ge=0.1, le=20)] = 0.3
