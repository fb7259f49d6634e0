from dataclasses import replace

import numpy as np
import pytest

from controlplane.contracts.entities import Service, Usage
from controlplane.contracts.forecast import Provenance
from controlplane.contracts.options import parse_options
from controlplane.contracts.replay import ReplaySettings
from controlplane.models import Artifact, Run
from controlplane.policy.replicas import SizingSettings
from controlplane.policy.replicas.checked import SETTINGS_SCHEMA, tuned_rule
from controlplane.records import runs
from controlplane.records.artifacts import save_trace
from controlplane.simulation.traffic import shop_traffic
from evaluation.search.objective import split
from tests.support.traffic import write_traffic
from workers.job import perform

TRACE = shop_traffic(0.0, 0.2, np.random.default_rng(0))


def test_nothing_of_the_test_period_reaches_validation():
    ours = split(TRACE, ReplaySettings())
    cut = int(ours.test.start // 60)
    theirs = split(replace(TRACE, rates=np.r_[TRACE.rates[:cut], 9 * TRACE.rates[cut:]]), ReplaySettings())
    assert np.array_equal(ours.validation.need, theirs.validation.need)
    assert ours.validation.times[-1] + 15 == ours.test.start
    assert ours.test.pod_rps == ours.validation.pod_rps


@pytest.mark.django_db(transaction=True)
def test_a_stopped_search_resumes_and_only_the_finalists_see_the_test_period():
    options = parse_options("tune", {"trace": save_trace(TRACE).pk, "trials": 11})
    trials = Run.objects.filter(kind="candidate", state="finished")

    def stop_in_the_second_round(share, note):
        if trials.count() >= 9:
            raise runs.StoppedError

    assert perform(runs.create_run(options).pk, stop_in_the_second_round).state == "cancelled"
    assert not trials.filter(options__period="test") and not Artifact.objects.filter(kind="policy")

    study = perform(runs.create_run(options).pk).result
    assert study["reused"] == 9 and trials.filter(options__period="validation").count() == 11
    assert study["winner"] == min(study["trials"], key=lambda trial: trial["score"]["value"])["number"]
    tested = [run.options["settings"] for run in trials.filter(options__period="test")]
    finalists = [study["trials"][number]["settings"] for number in {0, study["winner"]}]
    assert len(tested) == len(finalists) and all(settings in finalists for settings in tested)
    assert Artifact.objects.get(kind="policy").provenance["end"] == study["test"][0]


def test_the_winner_replays_on_later_traffic_and_is_refused_on_its_own(product, tmp_path):
    path = write_traffic(tmp_path / "shop.csv", 0.25)
    study = product.json("tune", path, "--trials", 3, "--pod-rps", 10, "--save-as", "shop")
    replay = ("replay", path, "--pod-rps", 10, "--policy", "shop", "--no-save")
    later = product.json(*replay, "--warmup", f"{study['test'][0] - 1_767_571_200:.0f}s")
    assert later["outcomes"][0]["served_share"] == study["winner_test"]["served_share"]
    assert "refused" not in str(later)
    assert "tuned on the period that is being judged" in str(product.json(*replay))


def test_bad_input_is_refused_in_one_line(product, tmp_path):
    path = write_traffic(tmp_path / "short.csv", 0.05)
    assert "at least 2 h" in product.refusal("tune", path)
    assert "built-in" in product.refusal("tune", path, "--save-as", "HPA")


@pytest.mark.parametrize(
    ("about", "cause"),
    [
        ({}, None),
        ({"schema": "x"}, "another version"),
        ({"horizon": 600}, "start-up of 10 min"),
        ({"end": 999}, "being judged"),
    ],
)
def test_a_policy_whose_provenance_does_not_fit_sizes_reactively_and_says_so(about, cause):
    provenance = Provenance(
        **{"digest": "", "start": 0, "end": 100, "schema": SETTINGS_SCHEMA, "horizon": 60} | about
    )
    service = Service(name="web", replicas=2, ready=2, usage=Usage(at=500, demand=8.0))
    replicas, reason = tuned_rule("shop", SizingSettings(), provenance).plan(service, None, 500.0)
    assert replicas == 10
    assert cause in reason if cause else "refused" not in reason
