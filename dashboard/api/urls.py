from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import DefaultRouter
from rest_framework.viewsets import ViewSetMixin

from dashboard.api import records, runs

router = DefaultRouter()
router.include_format_suffixes = False
_ENDPOINTS: dict[str, type[ViewSetMixin]] = {
    "runs": runs.Runs,
    "traces": runs.Traces,
    "snapshots": runs.Snapshots,
    "comparisons": runs.Comparisons,
    "decisions": records.Decisions,
    "events": records.Events,
    "proposals": records.Proposals,
    "services": records.Services,
    "journal": records.Journal,
    "evaluations": records.Evaluations,
    "artifacts": records.Artifacts,
    "leases": records.Leases,
    "pauses": records.Pauses,
}
for prefix, endpoint in _ENDPOINTS.items():
    router.register(prefix, endpoint, basename=prefix)

urlpatterns = [
    path("v1/", include(router.urls)),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path("docs/", SpectacularSwaggerSplitView.as_view()),  # split, as the content policy bars inline scripts
]
