import msgspec

from controlplane.contracts.options.candidate import Options
from controlplane.contracts.search import Score
from controlplane.policy.replicas import SizingSettings
from controlplane.records.artifacts import load_trace
from evaluation.search.objective import score, split
from workers.job import Job


def execute(job: Job, options: Options) -> Score:
    stage = getattr(split(load_trace(options.trace), options), options.period)
    return score(stage, msgspec.convert(options.settings, SizingSettings), job.progress)
