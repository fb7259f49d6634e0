import csv
import html
import io
import json
import re

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from controlplane.models import Artifact, Decision, Run, ServiceStatus
from controlplane.records.series import save_series
from dashboard import actions, queries
from tests.dashboard import records
from tests.dashboard.records import MARKUP, VIEWS

pytestmark = pytest.mark.django_db


def words(response):
    assert response.status_code == 200
    visible = re.sub(r"<script.*?</script>|<[^>]+>", " ", response.text, flags=re.S)
    return " ".join(html.unescape(visible).split())


def links(response, to):
    return [html.unescape(one) for one in re.findall(rf'href="({re.escape(to)}[^"]*)"', response.text)]


def test_every_view_of_every_kind_of_run_opens_and_writes_nothing(viewer, runs):
    odd = Run.objects.create(kind="unheard-of", name="odd", source="replay", result=[1], prediction="x")
    every = [*vars(runs).values(), records.live_run(), odd]
    with CaptureQueriesContext(connection) as sent:
        for run in every:
            for path in [*VIEWS, "/run/"]:
                assert run.name in words(viewer.get(path, {"run": run.pk}))
    assert {query["sql"].split()[0] for query in sent} == {"SELECT"}


def test_an_empty_database_says_so(viewer):
    for path in [*VIEWS, "/runs/"]:
        assert re.search(
            "no runs yet|no evidence yet|nothing to propose|Nothing is stored", words(viewer.get(path))
        )


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [("run=x", 400, "whole number"), ("run=987654", 404, "no run 987654"), ("since=soon", 400, "since")],
)
def test_a_bad_address_names_its_fault(viewer, query, status, cause):
    answer = viewer.get(f"/decisions/?{query}")
    assert answer.status_code == status and cause in answer.text


def test_a_size_is_explained_one_click_from_the_overview(viewer, runs):
    (link,) = links(viewer.get("/", {"run": runs.replay.pk}), "/service/")
    last = runs.replay.decisions.filter(role="D").order_by("seq").last()
    page = viewer.get(link)
    assert f"has {runs.replay.services.get().replicas} pods" in words(page)
    assert re.search(rf"Role D set that on [^.]+ {re.escape(last.reason)}", words(page))
    story = words(viewer.get(next(one for one in links(page, "/decisions/") if f"open={last.seq}" in one)))
    assert re.search("Proposed .* Attempted .* Verified Yes.* Measured Unavailable", story)


def test_a_thousand_services_are_listed_worst_first_with_no_more_queries(viewer):
    run, counts = records.live_run(), []
    for names in (range(2), range(2, 1000)):
        ServiceStatus.objects.bulk_create(records.status(run, f"s{n}", 4 * (n == 777)) for n in names)
        with CaptureQueriesContext(connection) as sent:
            page = viewer.get("/")
        counts.append(len(sent))
    assert counts[0] == counts[1]
    assert "1 of 1,000 services needs attention" in words(page)
    assert links(page, "/service/")[0].endswith("s777")
    assert (
        len(links(viewer.get(next(one for one in links(page, "/?") if "attention=4" in one)), "/service/"))
        == 1
    )


def test_each_count_of_a_role_links_to_that_many_rows(viewer, runs):
    page = viewer.get("/agents/", {"run": runs.simulation.pk})
    counted = re.findall(r'href="([^"]*outcome=[^"]*)"[^>]*><b>(\d+)</b>', page.text)
    assert len(counted) == 32 and sum(int(count) for _, count in counted) > 100
    for link, count in counted:
        assert len(viewer.get(html.unescape(link)).context["rows"].rows) == min(int(count), queries.PAGE)


def test_paging_meets_every_decision_and_event_once(viewer, runs):
    seen, before = [], ""
    while before is not None:
        rows, before = viewer.get("/decisions/", {"run": runs.simulation.pk, "before": before}).context[
            "rows"
        ]
        seen += [row.seq for row in rows]
    assert seen == list(range(runs.simulation.seq, 0, -1))


def test_an_address_with_an_open_row_finds_it_after_newer_ones_came(viewer, runs):
    first = runs.simulation.decisions.order_by("seq").first()
    assert first.digest in words(viewer.get("/decisions/", {"run": runs.simulation.pk, "open": first.seq}))


def test_filters_select_the_rows_that_they_name(viewer, runs):
    def listed(**filters):
        return viewer.get("/decisions/", {"run": runs.simulation.pk, **filters}).context["rows"].rows

    decisions = runs.simulation.decisions.order_by("-seq")
    troubled = decisions.filter(entry__isnull=False).exclude(entry__state="verified")
    assert troubled and listed(show="troubled") == list(troubled[:50])
    assert listed(role="D") == list(decisions.filter(role="D")[:50])
    since, until = "2026-01-05T00:20:00Z", "2026-01-05T00:25:00Z"
    during = list(decisions.filter(until__gte=since, at__lte=until)[:50])
    assert during and during == [row for row in listed(since=since, until=until) if isinstance(row, Decision)]


def test_an_unknown_write_stays_in_sight_until_a_named_person_resolves_it(operator, runs):
    entry = records.unknown_write(None)
    for path in VIEWS:
        assert "1 write to a real cluster is unresolved" in words(operator.get(path, {"run": runs.replay.pk}))
    assert "needs your name and a note" in words(operator.post(f"/journal/{entry.pk}/resolve/", follow=True))
    page = operator.post(f"/journal/{entry.pk}/resolve/", {"note": "It has 14 pods."}, follow=True)
    entry.refresh_from_db()
    assert (entry.state, entry.resolved_by) == ("resolved", "operator")
    assert "is unresolved" not in words(page)


def test_writes_are_paused_and_resumed_from_evidence(operator):
    assert "paused by operator: drill" in words(
        operator.post("/writes/pause/", {"reason": "drill"}, follow=True)
    )
    assert "paused by" not in words(operator.post("/writes/resume/", follow=True))


def test_a_comparison_shows_only_what_differs_and_warns_of_other_workloads(viewer, runs):
    alike = viewer.get("/comparison/", {"run": [runs.replay.pk, runs.laxer.pk]}).context["several"]
    assert set(alike["differing"]) == {"slo", "policy"} and not alike["other_workloads"]
    assert "same workload" in alike["sentence"]

    runs.laxer.result["setup"]["trace_digest"] = "another"
    runs.laxer.save()
    page = viewer.get("/comparison/", {"run": [runs.replay.pk, runs.laxer.pk]})
    assert "different workloads" in words(page)
    groups = page.context["several"]["groups"].values()
    assert not any(cell.tone for rows in groups for cells in rows.values() for cell in cells)


def test_experiments_fill_objectives_and_responses(viewer, runs):
    page = words(viewer.get("/comparison/objectives/", {"run": runs.experiment.pk}))
    assert runs.experiment.result["summary"] in page and runs.assessment.result["summary"] in page
    assert "Crash loop" in words(viewer.get("/comparison/responses/", {"run": runs.experiment.pk}))


def test_learning_shows_accuracy_the_search_the_reward_and_training(viewer, runs):
    curve = [{"step": 100, "reward": 4.5, "parts": {"cluster_health": 4.5}}]
    result = {"algorithm": "dqn", "steps": 100, "curve": curve, "checkpoints": [], "rewards": {"random": -3}}
    Run.objects.create(kind="train", name="Train dqn", source="synthetic", state="finished", result=result)
    of_replay = words(viewer.get("/learning/", {"run": runs.replay.pk}))
    assert re.search(r"\d+% (less|more) error", of_replay) and "The reward is unavailable" in of_replay
    assert runs.search.result["verdict"] in of_replay and "random -3 points" in of_replay
    reward = json.loads(viewer.get("/learning/", {"run": runs.simulation.pk}).context["reward"]["json"])
    total, *parts = (trace["y"][10] for trace in reward["data"])
    assert len(parts) == 7 and total == pytest.approx(sum(parts), abs=0.01)


def test_a_namespace_is_ranked_with_links_to_its_replays(viewer, runs):
    figures = dict.fromkeys(["saved_share", "actual_served_share", "served_share", "actual_pods", "pods"], 1)
    row = {"workload": "shop/cart", "run": runs.replay.pk, "policy": "coordinated", "saved_a_month": 120}
    result = {"namespace": "shop", "verdict": "It could save 120.", "assumptions": []} | {
        "ranking": [row | figures | {"slo_met": True, "cautions": ["A poor fit."]}],
        "skipped": [{"workload": "shop/db", "reason": "No requests."}],
    }
    run = Run.objects.create(kind="savings", name="shop", source="replay", state="finished", result=result)
    page = viewer.get("/", {"run": run.pk})
    assert re.search(
        "It could save 120.*shop/cart A poor fit.*100% of its cost.*Skipped: No req", words(page)
    )
    assert f"/comparison/?run={runs.replay.pk}" in links(page, "/comparison/")
    assert "Show the ranking" in words(viewer.get("/comparison/trends/", {"run": run.pk}))


def test_a_view_with_nothing_to_show_leads_to_the_result(viewer, runs):
    for path in ("/", "/comparison/trends/"):
        page = viewer.get(path, {"run": runs.search.pk})
        assert "Open its result" in words(page) and "No action was taken" not in words(page)
        assert f"/learning/?run={runs.search.pk}" in links(page, "/learning/")


def test_the_headline_figures_are_those_of_the_policy_in_the_verdict(viewer, runs):
    result = runs.replay.result
    stored = result["outcomes"][0] | {"policy": "dqn", "served_share": 0.885}
    Run.objects.filter(pk=runs.replay.pk).update(result=result | {"outcomes": [stored, *result["outcomes"]]})
    assert "Requests served 88.500%" in words(viewer.get("/comparison/", {"run": runs.replay.pk}))


def test_a_search_without_a_trace_asks_for_one(operator):
    assert "Choose a file, or a stored trace" in words(operator.post("/runs/new/tune/"))


def test_the_data_of_an_ended_loop_does_not_age(viewer):
    run = records.live_run(age=600)
    assert "Data 10 min old" in words(viewer.get("/", {"run": run.pk}))
    Run.objects.filter(pk=run.pk).update(state="cancelled", finished_at=run.data_at)
    assert "Data up to" in words(viewer.get("/", {"run": run.pk}))


def test_pods_that_an_hpa_holds_above_our_floor_are_shown_and_paid_for(viewer):
    run = records.live_run()
    records.status(run, "shop/web", replicas=6, ready=14, has_net=True).save()
    columns = {"replicas": np.full(60, 6.0), "ready": np.full(60, 14.0), "demand": np.full(60, 500.0)}
    save_series(run, "coordinated", "shop/web", records.START + 60.0 * np.arange(60), columns)
    assert "14 our floor is 6" in words(viewer.get("/"))
    assert "has 14 pods, above our floor of 6" in words(viewer.get("/service/", {"service": "shop/web"}))
    paid = json.loads(viewer.get("/comparison/trends/").context["chart"]["json"])["data"][-1]
    assert (paid["name"], paid["y"][-1]) == ("What really ran", pytest.approx(14))


def test_the_table_has_the_results_figures_and_no_formula(viewer, runs):
    Run.objects.update(name=MARKUP)
    text = viewer.get("/download/csv/", {"run": runs.replay.pk}).content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row["Name"] for row in rows} == {f"'{MARKUP}"}
    costs = [float(row["Cost (currency)"]) for row in rows]
    assert costs == [one["cost"] for one in runs.replay.result["outcomes"]]


def test_the_cost_line_ends_at_the_reported_cost_and_the_gap_is_drawn(viewer, runs):
    traces = json.loads(viewer.get("/comparison/trends/", {"run": runs.replay.pk}).context["chart"]["json"])[
        "data"
    ]
    ours = [trace for trace in traces if trace["name"] == "Cloud Orchestrator"][-1]
    assert ours["y"][-1] == pytest.approx(runs.replay.result["outcomes"][0]["cost"], rel=1e-3)
    assert "Forecast range" in [trace["name"] for trace in traces]
    load = next(trace for trace in traces if trace["name"] == "Load")
    minutes = [
        (at - records.START) // 60 for at, rate in zip(load["x"], load["y"], strict=True) if rate is None
    ]
    assert minutes and records.GAP.start - 1 <= min(minutes) <= max(minutes) <= records.GAP.stop


def test_every_kind_of_run_has_a_form_whose_defaults_are_the_structs(administrator):
    for kind in actions.startable():
        assert administrator.get(f"/runs/new/{kind}/").status_code == 200
        assert administrator.get(f"/admin/controlplane/run/add/?kind={kind}").status_code == 200
    form = administrator.get("/runs/new/simulate/").context["form"]
    administrator.post(
        "/runs/new/simulate/", {one.name: one.value() for one in form if one.value() is not None}
    )
    assert actions.parse_options("simulate", Run.objects.get().options) == actions.startable()["simulate"]()


@pytest.mark.parametrize(
    ("content", "fields", "cause"),
    [
        (b"", {}, "empty"),
        (b"name,colour\nfig,green\n", {}, "week.csv"),
        (records.trace_csv(), {"min_replicas": 9, "max_replicas": 2}, "above max-replicas"),
        (records.trace_csv(), {"hint_column": "hits"}, "hits"),
    ],
    ids=["empty", "no-trace", "bounds", "hint"],
)
def test_a_bad_upload_names_its_cause_and_saves_nothing(operator, content, fields, cause):
    page = operator.post("/runs/new/", {"upload": SimpleUploadedFile("week.csv", content), **fields})
    assert cause in str(page.context["form"].errors)
    assert not Run.objects.exists() and not Artifact.objects.exists()


def test_the_admin_lists_every_record_and_cancels_and_repeats_runs(operator, runs):
    for link in set(links(operator.get("/admin/"), "/admin/controlplane/")):
        assert operator.get(link).status_code == 200
    operator.post("/admin/controlplane/run/", {"action": "repeat", "_selected_action": runs.replay.pk})
    again = Run.objects.get(state="queued")
    assert (again.options, again.source) == (runs.replay.options, "synthetic")
    operator.post("/admin/controlplane/run/", {"action": "cancel", "_selected_action": again.pk})
    assert Run.objects.get(pk=again.pk).state == "cancelled"
