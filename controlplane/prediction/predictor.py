"""Layer 3's one entry: it watches snapshots, and keeps the forecasts and risks that the roles read.

Training is done in small lessons between observations, a counted number each tick. So it never stalls a
tick for long, and the same observations always give the same forecasts, which a thread could not promise.
"""

from pathlib import Path

from controlplane.contracts.entities import Kind, Service
from controlplane.contracts.forecast import Forecast, PredictionReport, Risk
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.contracts.trace import Trace
from controlplane.prediction.demand import DemandModel
from controlplane.prediction.history import SLOT, History
from controlplane.prediction.network import Network
from controlplane.prediction.prior import BUNDLED, ModelRefusedError, load_prior
from controlplane.prediction.risk import NodeRisk, OomRisk, OverloadRisk

LESSONS_A_SECOND, MOST_LESSONS = 30, 60  # the second is for one tick
CLOCK_SKEW = 2 * SLOT


class Predictor:
    def __init__(self, prior: Path = BUNDLED, seed: int = 0) -> None:
        self.forecasts: dict[str, Forecast] = {}  # by service name
        self.risks: dict[str, Risk] = {}  # by entity key
        self._models: dict[str, DemandModel] = {}
        self._learnt_until: dict[str, float] = {}  # until the service is first observed
        self._due: dict[str, DemandModel] = {}  # a queue
        self._lessons, self._last_tick = 0.0, 0.0
        self._overload, self._oom, self._nodes = OverloadRisk(), OomRisk(), NodeRisk()
        self._seed = seed
        self._prior: Network | None = None
        self._refusal = ""
        try:
            self._prior = load_prior(prior)[0]
        except ModelRefusedError as error:
            self._refusal = f"The model was refused, so sizing is reactive: {error}."

    def learn(self, service: Service, history: Trace) -> None:
        """Start again from this past demand, in the unit of `pod_capacity`. The next ticks study it."""
        model = self._start(service, History.of(history, service.timezone), self._refusal)
        if len(model.history):
            self._learnt_until[service.name] = model.history.end_of(model.history.newest) - history.step

    def observe(self, snapshot: Snapshot, changed: Changes) -> None:
        now = snapshot.at
        for name in changed.get(Kind.SERVICE, ()):
            if service := snapshot.services.get(name):
                self._observe_service(service, now)
            else:
                self._forget(name)
        for name in changed.get(Kind.NODE, ()):
            if node := snapshot.nodes.get(name):
                self.risks[node.key] = Risk(node_failure=self._nodes.judge(node, now))
            else:
                self._nodes.forget(name)
                self.risks.pop(Kind.NODE.key(name), None)
        self._study(now)

    def report(self) -> PredictionReport:
        calibrations = (risk.odds.calibration() for risk in (self._overload, self._oom, self._nodes))
        return PredictionReport(
            models=tuple(model.report() for model in self._models.values()),
            risks=tuple(filter(None, calibrations)),
        )

    def _observe_service(self, service: Service, now: float) -> None:
        name, model = service.name, self._model_of(service, now)
        forecast = None
        if usage := service.measured(now):
            model.measure(usage)
            forecast = model.forecast(now)
        if forecast:
            self.forecasts[name] = forecast
        else:
            self.forecasts.pop(name, None)
        if model.learner and model.learner.due:
            self._due[name] = model
        overload = self._overload.judge(service, forecast, now)
        self.risks[service.key] = Risk(overload=overload, oom=self._oom.judge(service, now))

    def _model_of(self, service: Service, now: float) -> DemandModel:
        model = self._models.get(service.name)
        if model is None or model.service.unit != service.unit:
            model = self._start(service, History(service.timezone), self._refusal)
        elif self._learnt_until and self._learnt_until.pop(service.name, now) > now + CLOCK_SKEW:
            refusal = "Its history was refused, because it overlaps the period that is being judged."
            model = self._start(service, History(service.timezone), refusal)
        model.service = service
        return model

    def _start(self, service: Service, history: History, refusal: str) -> DemandModel:
        self._due.pop(service.name, None)
        self._learnt_until.pop(service.name, None)
        model = self._models[service.name] = DemandModel.start(
            service, history, self._prior, refusal, self._seed
        )
        return model

    def _study(self, now: float) -> None:
        earned, self._last_tick = LESSONS_A_SECOND * max(0.0, now - self._last_tick), now
        self._lessons = min(MOST_LESSONS, self._lessons + earned)
        while self._due and self._lessons >= 1:
            name = next(iter(self._due))
            model = self._due.pop(name)
            if (learner := model.learner) and learner.due:
                learner.study(model.ahead, model.service.pod_capacity)
                self._lessons -= 1
                self._due[name] = model  # to the back, so that a long history keeps nobody waiting

    def _forget(self, name: str) -> None:
        for table in (self._models, self._learnt_until, self._due, self.forecasts):
            table.pop(name, None)
        self.risks.pop(Kind.SERVICE.key(name), None)
        self._overload.odds.forget(name)
        self._oom.forget(name)
