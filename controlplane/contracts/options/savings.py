from typing import Annotated

from msgspec import Meta

from controlplane.contracts.addresses import is_name
from controlplane.contracts.errors import insist
from controlplane.contracts.history import HistorySettings


class Options(HistorySettings, frozen=True, kw_only=True):
    title = "Replay a namespace"

    namespace: Annotated[
        str, Meta(description="Replay each of its workloads from Prometheus, and rank them by savings.")
    ]

    def __post_init__(self) -> None:
        super().__post_init__()
        own_load = not self.query or "$workload" in self.query or "$pods" in self.query
        insist(
            (self.prometheus, "namespace needs the address of prometheus"),
            (is_name(self.namespace), f"{self.namespace[:80]!r} is not the name of a namespace"),
            (self.pod_rps is None, "pod-rps is measured for each workload of a namespace; leave it out"),
            (own_load, "for a namespace, the query must tell the workloads apart with $workload or $pods"),
        )

    @property
    def label(self) -> str:
        return f"Savings in {self.namespace}"
