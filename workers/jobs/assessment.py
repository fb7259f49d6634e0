from controlplane.contracts.options.assessment import Options
from evaluation.evaluator.reports import RoleAssessment
from evaluation.experiments import store
from evaluation.experiments.roles import plan_roles, sum_up
from evaluation.experiments.trials import assess_trials, trials_of
from workers.job import Job


def execute(job: Job, options: Options) -> RoleAssessment:
    name = f"Role assessment {job.run.pk}"
    registrations = plan_roles(options, name)
    for registration in registrations.values():
        store.register(registration, job.run)
    trials = job.fan_out([one for each in registrations.values() for one in trials_of(each)], "Running pairs")
    assessments = {role: assess_trials(registration, trials) for role, registration in registrations.items()}
    for assessment in assessments.values():
        store.conclude(assessment, job.run)
    report = sum_up(assessments, options.confidence / 100)
    store.keep(report, name, report.basis, report.summary, run=job.run)
    return report
