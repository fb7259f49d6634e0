from controlplane.contracts.options.experiment import Options
from controlplane.simulation.scenario_file import scenario_from
from evaluation.evaluator.reports import Assessment
from evaluation.experiments import store
from evaluation.experiments.planning import draw_up
from evaluation.experiments.trials import assess_trials, trials_of
from workers.job import Job


def execute(job: Job, options: Options) -> Assessment:
    name = options.experiment
    if options.scenario:
        store.register(draw_up(name, options, scenario_from(options.scenario)), job.run)
    registration = store.registered(name)
    store.require_open(name)
    assessment = assess_trials(registration, job.fan_out(trials_of(registration), "Running pairs"))
    store.conclude(assessment, job.run)
    return assessment
