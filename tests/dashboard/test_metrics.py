import json
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from controlplane.models import Decision
from tests.dashboard import records
from tests.support.product import ROOT
from tests.support.programs import require

pytestmark = pytest.mark.django_db


def firing(client, folder):
    """The alerts that Prometheus raises when /metrics has said the same for twenty minutes."""
    text = client.get("/metrics").text
    subprocess.run([require("promtool"), "check", "metrics"], input=text, text=True, check=True)
    series = [{"series": 'up{job="cloud-orchestrator"}', "values": "1x20"}]
    for sample in (one for family in text_string_to_metric_families(text) for one in family.samples):
        labels = ",".join(f'{name}="{value}"' for name, value in sample.labels.items())
        series.append({"series": f"{sample.name}{{{labels}}}", "values": f"{sample.value:.0f}x20"})
    # Expecting none makes promtool list those that fire.
    check = {"expr": 'ALERTS{alertstate="firing"}', "eval_time": "20m", "exp_samples": []}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (folder / "test.yml").write_text(
        json.dumps({"rule_files": [str(ROOT / "deploy/alerts.yml")], "tests": [test]})
    )
    done = subprocess.run(
        [require("promtool"), "test", "rules", folder / "test.yml"], capture_output=True, text=True
    )
    names = {
        part.split('"')[0] for part in (done.stdout + done.stderr).split('alertname="CloudOrchestrator')[1:]
    }
    assert bool(done.returncode) == bool(names), done.stderr
    return names


def test_a_healthy_loop_and_an_ended_one_raise_no_alert(viewer, tmp_path):
    records.status(records.live_run(counts={"D": {"proposed": 2, "selected": 2}}), "checkout").save()
    records.status(records.live_run(age=9000, state="cancelled"), "checkout", attention=4).save()
    assert firing(viewer, tmp_path) == set()


def test_each_trouble_raises_its_alert(viewer, tmp_path):
    run = records.live_run(age=600)
    Decision.objects.create(run=run, seq=1, at=run.data_at, until=run.data_at, revision=1, code="blind")
    records.unknown_write(run, age=600)
    records.status(run, "search", attention=4).save()
    records.status(run, "cart", attention=2).save()
    assert firing(viewer, tmp_path) == {"Blind", "Stuck", "UnknownWrite", "OpenIncident", "NoMetrics"}
