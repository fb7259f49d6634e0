from typing import Annotated

from msgspec import Meta, structs

from controlplane.contracts.addresses import is_name
from controlplane.contracts.errors import InputError
from controlplane.contracts.history import HistorySettings


class Options(HistorySettings, frozen=True, kw_only=True):
    title = "Replay"

    trace: Annotated[int | None, Meta(description="The traffic to replay.", extra={"artifact": "trace"})] = (
        None
    )
    workload: Annotated[
        str | None,
        Meta(
            description="namespace/name: measure its pod capacity, start-up time and replicas in Prometheus."
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.trace is None) == (not self.prometheus):
            raise InputError("give either a trace or the address of prometheus")
        if self.workload:
            namespace, _, name = self.workload.partition("/")
            if not (self.prometheus and is_name(namespace) and is_name(name)):
                raise InputError("workload needs prometheus, and looks like shop/checkout (namespace/name)")
        elif self.prometheus and not self.query:
            raise InputError("prometheus needs a query, a workload or a namespace")
        else:
            structs.force_setattr(self, "startup", self.resolved().startup)  # there is nothing to measure
