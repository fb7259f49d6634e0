from dataclasses import replace
from importlib.util import find_spec

import msgspec

from controlplane.contracts.errors import InputError
from controlplane.contracts.options.train import Options
from controlplane.contracts.trace import Trace
from controlplane.contracts.training import TrainingResult
from controlplane.records.artifacts import load_trace
from controlplane.records.runs import StoppedError
from evaluation.environments.autoscaler import K8sAutoscalerEnv
from evaluation.environments.autoscaler.grading import mean_rewards
from evaluation.environments.autoscaler.plant import SimulatedPlant, synthetic_trace
from evaluation.environments.autoscaler.stored import find_agent, find_artifact, periods_learnt, save_agent
from workers.job import Job
lazy from evaluation.environments.autoscaler.training import Learner

HELD_OUT = 0.25
UPDATES = 50  # of the saved curve, for those who watch


def execute(job: Job, options: Options) -> TrainingResult:
    if find_spec("stable_baselines3") is None:
        raise InputError(
            "training needs PyTorch (its CPU build is enough), and then: pip install stable-baselines3"
        )
    seen, unseen = _split(options)
    env = _environment(seen, options, options.pod_rps)
    assert isinstance(env.plant, SimulatedPlant)
    # A held-out part is the same service, so its pods are of the same size.
    test_env = _environment(
        unseen, options, options.pod_rps if options.test_trace else env.plant.stage.pod_rps
    )
    learner = Learner(env, options, find_agent(options.start_from) if options.start_from else None)
    earlier_periods = periods_learnt(find_artifact(options.start_from)) if options.start_from else []
    checkpoints: list[str] = []

    def so_far() -> TrainingResult:
        steps, curve = min(options.steps, learner.lessons.steps), tuple(learner.lessons.curve)
        return TrainingResult(
            algorithm=options.algorithm, steps=steps, curve=curve, checkpoints=tuple(checkpoints)
        )

    def save(name: str) -> None:
        about = {
            "trace": seen.name,
            "data_digest": seen.digest,
            "start": seen.start,
            "end": seen.start + seen.duration,
            "synthetic": seen.synthetic,
            "earlier_periods": earlier_periods,
            "steps": so_far().steps,
            "seed": options.seed,
        }
        save_agent(learner.agent(), name, about, job.run)

    def checkpoint() -> None:
        if (name := f"{options.policy}@{so_far().steps}") not in checkpoints:
            save(name)
            checkpoints.append(name)

    def after_step(step: int) -> None:
        if step % options.checkpoint_every == 0 and step < options.steps:
            checkpoint()
        if step % max(500, options.steps // UPDATES) == 0:
            job.update(result=so_far())
        if step % 100 == 0:
            curve = learner.lessons.curve
            job.progress(
                step / options.steps, f"Reward {curve[-1].reward:.1f} a step" if curve else "Training"
            )

    try:
        learner.learn(after_step)
        rewards = mean_rewards(test_env, learner.agent())
    except KeyboardInterrupt, StoppedError:
        checkpoint()  # never under the final name, where it would hide a finished agent
        job.update(result=so_far())
        raise
    save(options.policy)
    return msgspec.structs.replace(so_far(), policy=options.policy, tested_on=unseen.name, rewards=rewards)


def _split(options: Options) -> tuple[Trace, Trace]:
    trace = synthetic_trace() if options.trace is None else load_trace(options.trace)
    if options.test_trace is not None:
        unseen = load_trace(options.test_trace)
        if unseen.digest == trace.digest:
            raise InputError("the test trace is the training trace; leave it out to hold out a part")
        return trace, unseen
    cut = round(len(trace.rates) * (1 - HELD_OUT))
    name, start = f"the last quarter of {trace.name}", trace.start + cut * trace.step
    return replace(trace, rates=trace.rates[:cut]), replace(
        trace, name=name, start=start, rates=trace.rates[cut:]
    )


def _environment(trace: Trace, options: Options, pod_rps: float | None) -> K8sAutoscalerEnv:
    return K8sAutoscalerEnv(
        options.min_replicas,
        options.max_replicas,
        thresholds=options.thresholds,
        trace=trace,
        pod_rps=pod_rps,
        startup=options.startup,
    )
