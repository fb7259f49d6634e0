from django.contrib.auth.views import LogoutView
from django.urls import include, path

from dashboard.admin import site
from dashboard.metrics import metrics
from dashboard.views import agents, comparison, decisions, errors, evidence, learning, login, overview, runs

urlpatterns = [
    path("", overview.overview),
    path("service/", overview.service),
    path("agents/", agents.agents),
    path("decisions/", decisions.decisions),
    path("evidence/", evidence.evidence),
    path("learning/", learning.learning),
    path("comparison/", comparison.summary),
    path("comparison/trends/", comparison.trends),
    path("comparison/objectives/", comparison.objectives),
    path("comparison/responses/", comparison.responses),
    path("run/", runs.detail),
    path("runs/", runs.listing),
    path("runs/new/", runs.new),
    path("runs/new/<slug:kind>/", runs.new),
    path("runs/import/", runs.load),
    path("runs/<int:pk>/cancel/", runs.cancel),
    path("runs/<int:pk>/repeat/", runs.repeat),
    path("download/<slug:form>/", runs.download),
    path("journal/<int:pk>/resolve/", runs.resolve),
    path("writes/pause/", runs.pause_writes),
    path("writes/resume/", runs.resume_writes),
    path("login/", login.ByPassword.as_view()),
    path("login/<str:secret>/", login.by_link),
    path("logout/", LogoutView.as_view()),
    path("admin/", site.urls),
    path("api/", include("dashboard.api.urls")),
    path("metrics", metrics),
]
handler400, handler403 = errors.bad_request, errors.forbidden
handler404, handler500 = errors.not_found, errors.crashed
