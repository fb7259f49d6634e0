"""Layer 3's one entry: it watches snapshots and keeps the forecasts and risks that the roles read."""

from controlplane.contracts.entities import Kind, Service
from controlplane.contracts.forecast import Forecast, PredictionReport, Risk
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.contracts.trace import Trace


class Predictor:
    def __init__(self) -> None:
        self.forecasts: dict[str, Forecast] = {}  # by service name
        self.risks: dict[str, Risk] = {}  # by entity key

    def learn(self, service: Service, history: Trace) -> None:
        """Take in past demand, in the unit of `pod_capacity`."""

    def observe(self, snapshot: Snapshot, changed: Changes) -> None:
        for name in changed.get(Kind.SERVICE, ()):
            service = snapshot.services.get(name)
            usage = service and service.measured(snapshot.at)
            if not usage or usage.demand is None:
                self.forecasts.pop(name, None)
                continue
            demand = usage.demand
            self.forecasts[name] = Forecast(
                at=usage.at, low=0.9 * demand, median=demand, high=1.3 * demand, model="reactive"
            )

    def report(self) -> PredictionReport:
        return PredictionReport()
