from typing import Any

import msgspec

from controlplane.contracts.errors import InputError
from controlplane.contracts.options.ranker import Options
from controlplane.models import Artifact
from controlplane.records.artifacts import save_artifact
from controlplane.simulation.scenario_file import scenario_from
from evaluation.evaluator.registration import digest_of
from evaluation.experiments.controllers import DECIDING, code_digest
from evaluation.ranking.promotion import RANKER
from evaluation.ranking.training import train
from workers.job import Job


def execute(job: Job, options: Options) -> dict[str, Any]:
    name = options.ranker
    if Artifact.objects.filter(kind=RANKER, name=name).exists():
        raise InputError(f"there is already a ranker called {name!r}; choose another name")
    scenario = scenario_from(options.scenario, options.yaml)
    ranker, tries = train(options, scenario, lambda share: job.progress(share, "Trying rankers"))
    provenance = {
        "basis": "modelled",
        "scenario": scenario.name,
        "scenario_digest": digest_of(scenario),
        "code_digest": code_digest(DECIDING),
        "outcome": options.primary,
        "tries": len(tries),
        "data_digest": digest_of(tries),
        "seeds": sorted({seed for one in tries for seed in one.seeds}),
    }
    artifact = save_artifact(RANKER, name, msgspec.json.encode(ranker), provenance, job.run)
    return {"ranker": name, "digest": artifact.digest, "weights": ranker.weights, "tries": tries}
