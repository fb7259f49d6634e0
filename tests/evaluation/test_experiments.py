import json

import msgspec
import pytest
from aiohttp import web

from controlplane.adapters.load import Target
from controlplane.contracts.errors import InputError
from controlplane.contracts.experiments import Plan
from controlplane.contracts.options import assessment, experiment
from controlplane.models import EvaluationRecord, Run
from controlplane.simulation.scenario_file import parse_scenario
from evaluation.evaluator import seal
from evaluation.evaluator.registration import Registration, digest_of
from evaluation.evaluator.reports import Assessment, RoleAssessment
from evaluation.experiments import audit, measured, store, trials
from evaluation.experiments.imports import import_assessment
from evaluation.experiments.planning import draw_up
from tests.evaluation.support import SMALL, serving, traffic, write
from workers.job import run_here

pytestmark = pytest.mark.django_db(transaction=True)


def register(name="trial", **plan):
    registration = draw_up(name, Plan(**{"seeds": 5, **plan}), parse_scenario(SMALL))
    store.register(registration)
    return registration


def run(name="trial"):
    return msgspec.convert(run_here(experiment.Options(experiment=name)).result, Assessment)


def test_a_simulated_experiment_is_labelled_modelled_and_tells_what_each_arm_did():
    registration, result = register(), run()
    assert (result.verdict, result.basis, result.registration) == (
        "accepted",
        "modelled",
        registration.digest,
    )
    assert EvaluationRecord.objects.get(kind="experiment").basis == "modelled"
    assert Run.objects.filter(kind="trial", state="finished").count() == 5
    spike, crash = result.responses
    assert (spike.kind, crash.kind) == ("spike", "crash-loop")
    assert spike.until == crash.at
    assert "Restart web" in [text for _, _, text in crash.candidate.actions]
    assert {role for _, role, _ in spike.baseline.actions} >= {"HPA"}
    assert crash.candidate.bad_requests < crash.baseline.bad_requests
    assert audit.verify("trial", digest=registration.digest[:8]) == result
    with pytest.raises(InputError, match="has been concluded"):
        run()


def test_a_controller_does_not_beat_its_twin():
    register(baseline="coordinated", seeds=2)
    result = run()
    assert (result.verdict, result.comparisons[0].gain) == ("rejected", 0)


def test_a_registration_cannot_be_made_again_or_run_with_other_settings():
    register()
    with pytest.raises(InputError, match="already registered"):
        register(margin="1%")
    with pytest.raises(InputError, match="cannot be changed"):
        experiment.Options(experiment="trial", margin="1%")


def test_an_altered_registration_is_detected_even_with_a_new_digest():
    original = register(seeds=2)
    run()
    record = EvaluationRecord.objects.get(kind="registration")
    record.body["margin"] = 0.5
    record.save()
    with pytest.raises(InputError, match="has been altered"):
        store.registered("trial")
    record.digest = digest_of(msgspec.convert(record.body, Registration))
    record.save()
    with pytest.raises(InputError, match="has been altered"):
        store.registered("trial", original.digest)
    with pytest.raises(InputError, match="altered since the experiment ran"):
        audit.verify("trial")


def test_altered_results_are_detected():
    register(baseline="coordinated", seeds=2)
    run()
    Run.objects.filter(kind="trial").first().delete()
    with pytest.raises(InputError, match="altered or deleted"):
        audit.verify("trial")
    EvaluationRecord.objects.filter(kind="experiment").update(verdict="accepted")
    with pytest.raises(InputError, match="has been altered"):
        audit.concluded("trial")


def test_a_controller_that_changed_after_registration_does_not_run(monkeypatch):
    register()
    monkeypatch.setattr(trials, "code_digest", lambda packages: "another")
    with pytest.raises(InputError, match="controller's code has changed"):
        run()


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ({"margin": "0.1"}, "percentage points"),
        ({"guard": ("cost=5%",)}, "plain number"),
        ({"guard": ("speed=1",)}, "OUTCOME=AMOUNT"),
        ({"guard": ("good_share=1%",)}, "cannot be a guard too"),
        ({"primary": "energy_kwh"}, "cannot give energy_kwh"),
        ({"baseline": "keda"}, "no policy called"),
    ],
)
def test_an_unclear_plan_is_refused(plan, cause):
    with pytest.raises(InputError, match=cause):
        register(**plan)


def test_one_seed_is_refused_where_it_could_never_give_a_verdict():
    with pytest.raises(InputError, match="more than one seed"):
        draw_up("live", Plan(primary="latency_p95", seeds=1), traffic())


def test_a_run_never_reads_a_scenario_file(tmp_path):
    path = write(tmp_path / "s.yaml", SMALL)
    with pytest.raises(InputError, match="no bundled scenario"):
        run_here(experiment.Options(experiment="x", scenario=str(path)))


def test_roles_are_swapped_one_at_a_time_with_corrected_intervals():
    options = assessment.Options(role=("A", "H"), yaml=SMALL, seeds=5)
    recovery, workflow = msgspec.convert(run_here(options).result, RoleAssessment).contributions
    assert (recovery.verdict, workflow.verdict) == ("accepted", "rejected")  # there are no DAGs to coordinate
    assert recovery.comparison.interval.confidence == pytest.approx(0.975)
    registration = store.registered(recovery.experiment)
    assert (registration.candidate.without, registration.baseline.without) == ((), ("A",))


@pytest.fixture
def shedding(tmp_path, monkeypatch):
    """A measured experiment whose candidate holds half the CPU, and refuses every other request."""
    monkeypatch.setattr(seal, "MAX_LAG", 60)  # the tests' machine may be busy
    registration = draw_up(
        "live", Plan(candidate="shedder", primary="allocated_core_hours", seeds=5), traffic()
    )
    store.register(registration)
    arrived = []

    async def answer(request):
        arrived.append(request)
        return web.Response(status=429 if request.path == "/candidate" and len(arrived) % 2 else 200)

    with serving(answer) as url:
        for seed in registration.seeds:
            for arm, cores in (("candidate", 2), ("baseline", 4)):
                assert "not been played" in measured.still_to_come(registration, tmp_path)
                measured.play_run(registration, arm, seed, Target(url + arm), tmp_path)
                records = measured.accounting_path(tmp_path, arm, seed)
                write(records, "start,end,allocated_cpu", f"2020-01-01T00:00Z,2120-01-01T00:00Z,{cores}")
        yield registration, Target(url)


def test_a_controller_that_looks_good_by_rejecting_requests_is_rejected(shedding, tmp_path):
    registration, target = shedding
    with pytest.raises(InputError, match="played once"):
        measured.play_run(registration, "candidate", 1, target, tmp_path / "again")
    with pytest.raises(InputError, match="no simulation can settle"):
        run("live")
    result = measured.assess_ledgers(registration, tmp_path)
    assert [one.finding for one in result.comparisons[:2]] == ["met", "missed"]
    assert (result.verdict, result.basis) == ("rejected", "measured")

    store.conclude(result)
    assert audit.verify("live", tmp_path) == result
    records = measured.accounting_path(tmp_path, "baseline", 2)
    records.write_text(records.read_text().replace(",4", ",5"))
    with pytest.raises(InputError, match=r"baseline-2-accounting\.csv has been altered"):
        audit.verify("live", tmp_path)

    ledger = measured.ledger_path(tmp_path, "candidate", 1)
    ledger.write_text(ledger.read_text().replace(",429", ",200"))
    sealed = json.loads(seal.seal_path(ledger).read_text())
    seal.seal_path(ledger).write_text(json.dumps(sealed | {"digest": seal.file_digest(ledger)}))
    with pytest.raises(InputError, match=r"candidate-1\.csv or its seal has been altered"):
        audit.verify("live", tmp_path)


def test_an_outside_assessment_keeps_its_origin_and_never_becomes_measured(tmp_path):
    claim = {"name": "audit", "Verdict": "Accepted", "basis": "measured", "origin": "Platform team"}
    path = write(tmp_path / "a.json", json.dumps(claim))
    record = import_assessment(path)
    assert (record.basis, record.origin, record.verdict, record.body) == (
        "imported",
        "Platform team",
        "accepted",
        claim,
    )
    assert import_assessment(path) == record
    with pytest.raises(InputError, match="no experiment is registered"):
        audit.verify("audit")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[1]", "one JSON object"),
        ("{}", "--origin"),
        ('{"a":' * 40 + "1" + "}" * 40, "nests"),
        ("[" * 10**5, "JSON"),
    ],
    ids=["list", "no origin", "deep", "very deep"],
)
def test_an_unusable_assessment_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        import_assessment(write(tmp_path / "a.json", text))
