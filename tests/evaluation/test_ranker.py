import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from controlplane.contracts.cycles import Outcome
from controlplane.contracts.errors import InputError
from controlplane.contracts.experiments import Plan
from controlplane.contracts.options import experiment, ranker
from controlplane.contracts.validator import validate
from controlplane.models import Artifact, EvaluationRecord, JournalEntry
from controlplane.policy.ranker import FEATURES, LinearRanker
from controlplane.records.artifacts import save_artifact
from controlplane.records.journal import DurableStore
from controlplane.simulation.faults import CrashLoop, LostReply
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario import RequestSpec
from controlplane.simulation.scenario_file import dump_scenario, load_scenario
from evaluation.experiments import audit, store
from evaluation.experiments.planning import draw_up
from evaluation.ranking.promotion import RANKER, promoted, promoted_ranker, put_in_force, roll_back
from workers.job import run_here

CROWDED = replace(load_scenario("full-nodes"), duration=18 * 60.0)
# Some batch request arrives in every tick, so that recovery always has a rival.
DRIZZLE = RequestSpec(name="drizzle", tenant="media", count=40, every=10.0, cpu=0.05, duration=5.0)
TROUBLE = replace(
    CROWDED,
    duration=13 * 60.0,
    requests=(*CROWDED.requests, DRIZZLE),
    faults=(CrashLoop(service="storefront", at=30.0),),
)
GOOD = {"adds_replicas": 3.0, "admits": -4.0, "demand_per_core": 3.0, "places": 4.0}
database = pytest.mark.django_db(transaction=True)


def umpire(ranker):
    """Runs a troubled, crowded cluster and checks each choice. Returns how often recovery had a rival."""
    simulation = Simulation(TROUBLE, ranker=ranker)
    controller, contested = simulation.controller, []
    board, award = controller.board, controller.board.award

    def checked(winner):
        assert validate(winner.proposal, controller.situation.snapshot, controller.guards) is None
        field = [one.proposal.recovery for seat in board.eligible.values() for one in seat]
        assert winner.proposal.recovery or not any(field)
        contested.append(any(field) and not all(field))
        award(winner)

    board.award = checked
    simulation.run()
    return sum(contested)


def test_a_ranker_that_hates_recovery_is_overruled():
    assert umpire(lambda proposal, snapshot: float("-inf") if proposal.recovery else float("inf")) > 0


@settings(max_examples=15)
@given(st.fixed_dictionaries(dict.fromkeys(FEATURES, st.floats())))
def test_no_weights_select_an_infeasible_proposal_or_pass_over_recovery(weights):
    umpire(LinearRanker(weights))


@settings(max_examples=15)
@given(st.lists(st.floats(), min_size=1))
def test_no_answers_select_an_infeasible_proposal_or_pass_over_recovery(answers):
    umpire(lambda proposal, snapshot: answers[int(proposal.id[1:]) % len(answers)])


def stored(name, weights):
    return save_artifact(RANKER, name, msgspec.json.encode(LinearRanker(weights)), {})


def tried(name, **plan):
    store.register(draw_up(name, Plan(**{"seeds": 3, **plan}), CROWDED))
    return run_here(experiment.Options(experiment=name)).result["verdict"]


@database
def test_a_trained_ranker_has_provenance_and_is_promoted_by_an_accepted_experiment():
    run = run_here(ranker.Options(ranker="first", yaml=dump_scenario(CROWDED), rounds=2, tries=8))
    provenance = Artifact.objects.get(kind=RANKER).provenance
    assert (provenance["tries"], provenance["scenario"], len(run.result["tries"])) == (16, "full-nodes", 16)
    assert promoted_ranker() is None
    with pytest.raises(InputError, match="trained on some of these seeds"):
        tried("cheat", ranker="first", first_seed=provenance["seeds"][0])
    assert tried("fair", ranker="first") == "accepted"
    audit.promote("first", "fair", "kim")
    assert promoted_ranker().weights == run.result["weights"]


@database
def test_nothing_but_its_own_accepted_experiment_promotes_a_ranker():
    stored("good", GOOD)
    stored("idle", {})
    assert tried("good", ranker="good") == tried("mixed", ranker="good", without=("A",)) == "accepted"
    assert tried("idle", ranker="idle") != "accepted"
    for name, by_way_of, cause in (
        ("idle", "idle", "only an accepted"),
        ("idle", "good", "did not test"),
        ("good", "mixed", "more than the ranker"),
    ):
        with pytest.raises(InputError, match=cause):
            audit.promote(name, by_way_of, "kim")
    EvaluationRecord.objects.update(basis="imported")
    with pytest.raises(InputError, match="no experiment is registered"):
        audit.promote("good", "good", "kim")
    assert promoted() is None


@database
def test_rollback_goes_back_one_promotion_at_a_time():
    first, second = stored("first", {}), stored("second", GOOD)
    for artifact in (first, second):
        put_in_force(artifact, EvaluationRecord(name="x", basis="modelled"), "kim")
    for expected in (first, None):
        roll_back("kim")
        assert promoted() == expected
    with pytest.raises(InputError, match="nothing to roll back"):
        roll_back("kim")


class Verdicts(list):
    def cycle(self, cycle):
        self.extend(cycle.verdicts)

    def tick(self, situation, board):
        pass


@database
def test_an_unknown_write_still_blocks_after_a_rollback():
    put_in_force(stored("good", GOOD), EvaluationRecord(name="x", basis="modelled"), "kim")
    storefront = replace(CROWDED.services[0], replicas=1)
    lossy = replace(CROWDED, services=(storefront,), requests=(), faults=(LostReply(at=0, landed=0),))
    lossy = replace(lossy, tick=1.0)  # too soon for a fence to settle it
    journal, verdicts = DurableStore("scope"), Verdicts()
    simulation = Simulation(lossy, ranker=promoted_ranker(), store=journal, recorders=[verdicts])
    simulation.step()
    simulation.step()
    before = list(JournalEntry.objects.values())
    assert [(row["resource"], row["state"]) for row in before] == [("service/storefront", "unknown")]

    roll_back("kim")
    assert list(JournalEntry.objects.values()) == before
    simulation.controller.board.referee.ranker = promoted_ranker()
    for _ in range(5):
        simulation.step()
    assert JournalEntry.objects.count() == 1
    assert (Outcome.REFUSED, "blocked") in {(one.outcome, one.code) for one in verdicts}


@database
def test_a_damaged_ranker_is_not_used():
    Artifact.objects.filter(pk=stored("good", GOOD).pk).update(active=True, content=b"{}")
    assert promoted_ranker() is None
