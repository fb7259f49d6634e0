"""What the prediction layer tells the roles. Predictions inform proposals; they permit nothing."""

from controlplane.contracts.entities import Record

# The chances for which a forecast gives the demand that will not be exceeded. Sizing happens in the tail.
LEVELS = (0.1, 0.5, 0.75, 0.87, 0.94, 0.975, 0.99, 0.996, 0.9985, 0.9995)
Quantiles = tuple[float, ...]  # one value for each of the levels
# Prices of failure: the pods that are worth keeping, to serve one more pod's worth of demand.
PRICES = tuple(4 * 2.5**rung for rung in range(11))
ByPrice = tuple[float, ...]  # one value for each of the prices


class TrackRecord(Record, frozen=True, kw_only=True):
    """How sizing at each price would have done over recent days."""

    typical: float  # the mean demand
    shortfalls: ByPrice  # the share of it that was missed
    doubts: ByPrice  # the standard error of that share, as a guess at the coming week's
    capacities: ByPrice  # the mean demand that the pods could have served
    floors: ByPrice  # the capacity that is worth keeping at all times, for bursts that come unannounced


class Forecast(Record, frozen=True, kw_only=True):
    """The peak demand of a service between now and the time when a pod ordered now would serve."""

    at: float  # of the newest measurement behind it
    low: float  # 10th percentile
    median: float
    high: float  # 99th percentile
    model: str
    note: str = ""  # why the forecast is limited, such as too little history
    quantiles: Quantiles = ()  # of the busiest minute in that time
    later: Quantiles = ()  # of the minute after it
    record: TrackRecord | None = None


class Risk(Record, frozen=True, kw_only=True):
    """Chances within the next window. `None` where there is nothing to judge by."""

    overload: float | None = None
    oom: float | None = None
    node_failure: float | None = None


class Provenance(Record, frozen=True, kw_only=True):
    """What a model has learnt from, and what it was built for."""

    digest: str  # of the data
    start: float | None = None  # the time range of the data; None before any
    end: float | None = None
    schema: str  # digest of the feature names
    horizon: float  # seconds
    versions: dict[str, str] = {}


class Accuracy(Record, frozen=True, kw_only=True):
    """Mean absolute errors of forecasts that were made before their outcome was known, in units of demand."""

    samples: int
    model: float
    same_as_now: float
    same_as_yesterday: float | None = None
    below_low: float = 0.0  # share of outcomes; 0.1 if calibrated
    above_high: float = 0.0  # 0.01 if calibrated
    # The quantile loss of the upper levels, by method. The method with the least is the one in use.
    sizing_losses: dict[str, float] = {}


class ModelReport(Record, frozen=True, kw_only=True):
    service: str
    model: str  # the one in use, as in `Forecast.model`
    note: str = ""
    periods: tuple[float, ...] = ()  # seconds; the repeating patterns that were found
    provenance: Provenance
    accuracy: Accuracy | None = None


class RiskBin(Record, frozen=True, kw_only=True):
    samples: int
    predicted: float
    observed: float


class RiskCalibration(Record, frozen=True, kw_only=True):
    risk: str  # a field of `Risk`
    samples: int
    base_rate: float
    brier: float  # mean squared error of the chances; lower is better
    base_brier: float  # the same for always saying the base rate
    bins: tuple[RiskBin, ...] = ()


class PredictionReport(Record, frozen=True, kw_only=True):
    models: tuple[ModelReport, ...] = ()
    risks: tuple[RiskCalibration, ...] = ()
