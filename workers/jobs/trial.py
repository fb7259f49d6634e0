from controlplane.contracts.options.trial import Options
from evaluation.experiments.store import registered
from evaluation.experiments.trials import Trial, run_trial
from workers.job import Job


def execute(job: Job, options: Options) -> Trial:
    return run_trial(registered(options.experiment, options.registration), options.seed, job.progress)
