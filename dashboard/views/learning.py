"""The policy in force, the models behind a run, and what searches and training have stored."""

from typing import Any

from django.core.paginator import Paginator

from controlplane.contracts.forecast import ModelReport, PredictionReport
from controlplane.contracts.search import Score, Study
from controlplane.contracts.training import TrainingResult
from controlplane.models import Artifact, Run
from dashboard import queries
from dashboard.charts.learning import calibration_chart, search_chart, training_chart
from dashboard.charts.timelines import reward_chart
from dashboard.results import read
from dashboard.views.page import Address, view

BEST_TRIALS = 5


@view("learning", needs_run=False)
def learning(address: Address, run: Run | None) -> dict[str, Any]:
    artifacts = Artifact.objects.defer("content")
    context: dict[str, Any] = {
        "promoted": artifacts.filter(active=True),
        "artifacts": queries.newest([artifacts], "id", address["before"], 15),
    }
    if run:
        report = read(run.prediction, PredictionReport) or PredictionReport()
        context["models"] = Paginator(report.models, 15).get_page(address["page"])
        context["accuracies"] = [(model, _error_saved(model)) for model in context["models"]]
        context["risks"], context["calibration"] = report.risks, calibration_chart(report.risks)
        context["services"] = queries.service_names(run)
        context["service"] = service = address["service"] or next(iter(context["services"]), "")
        context["reward"] = service and reward_chart(run, service, address.period(run.data_at, "24h"))
    if searched := _of_kind(run, "tune"):
        context["search_run"] = searched
        if study := read(searched.result, Study):
            context |= {"study": study, "scores": _scores(study), "progress": search_chart(study)}
    if trained := _of_kind(run, "train"):
        context["training_run"], context["training"] = trained, read(trained.result, TrainingResult)
        context["curve"] = context["training"] and training_chart(context["training"])
    return context


def _of_kind(run: Run | None, kind: str) -> Run | None:
    """The run in view if it is of this kind, else the newest that has a result."""
    return run if run and run.kind == kind else Run.objects.filter(kind=kind, result__isnull=False).first()


def _scores(study: Study) -> list[tuple[str, str, Score, dict[str, float]]]:
    """The test period's two scores first, since nothing was chosen by them; then the best trials."""
    tested = {"Winner": study.winner_test, "Default settings": study.default_test}
    best = sorted(study.trials, key=lambda trial: trial.score.value)[:BEST_TRIALS]
    return [(name, "test", score, {}) for name, score in tested.items() if score] + [
        (f"Trial {trial.number}", "validation", trial.score, trial.settings) for trial in best
    ]


def _error_saved(model: ModelReport) -> float | None:
    """In percent of the better naive forecast's error. Negative where the model is worse."""
    if model.accuracy is None:
        return None
    naive = min(
        one for one in (model.accuracy.same_as_now, model.accuracy.same_as_yesterday) if one is not None
    )
    return 100 * (1 - model.accuracy.model / naive) if naive else None
