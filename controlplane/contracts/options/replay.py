from typing import Annotated

from msgspec import Meta

from controlplane.contracts.replay import ReplaySettings


class Options(ReplaySettings, frozen=True, kw_only=True):
    title = "Replay"

    trace: Annotated[int, Meta(description="The traffic to replay.", extra={"artifact": "trace"})]
