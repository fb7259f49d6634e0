"""What the prediction layer tells the roles. Predictions inform proposals; they permit nothing."""

from controlplane.contracts.entities import Record


class Forecast(Record, frozen=True, kw_only=True):
    """The peak demand of a service between now and the time when a pod ordered now would serve."""

    at: float  # of the newest measurement behind it
    low: float  # 10th percentile
    median: float
    high: float  # 99th percentile
    model: str
    note: str = ""  # why the forecast is limited, such as too little history


class Risk(Record, frozen=True, kw_only=True):
    """Chances within the next window. `None` where there is nothing to judge by."""

    overload: float | None = None
    oom: float | None = None
    node_failure: float | None = None
