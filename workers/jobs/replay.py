from controlplane.adapters.prometheus.history import History, open_window, read_history
from controlplane.contracts.comparison import Comparison
from controlplane.contracts.options.replay import Options
from controlplane.models import Run
from controlplane.records.artifacts import load_trace
from controlplane.records.recorder import RunRecorder
from controlplane.records.series import save_series
from evaluation.replay.compare import Replay
from evaluation.replay.stored import stored_rules
from workers.job import Job


def execute(job: Job, options: Options) -> Comparison:
    if options.trace is None:
        job.progress(0, "Reading from Prometheus")
        with open_window(options, own_address=job.run.foreground) as window:
            history = read_history(window, options, options.workload)
    else:
        history = History(load_trace(options.trace), options.resolved())
    trace = history.trace
    replay = Replay(trace, history.settings, stored_rules(options.policies))
    job.update(
        name=trace.name if job.run.name == options.label else job.run.name,
        source=Run.Source.SYNTHETIC if trace.synthetic else Run.Source.REPLAY,
    )
    recorder = RunRecorder(job.run, sample_series=False)
    comparison = replay.run(job.progress, [recorder], recorder.store)
    recorder.flush()
    for policy in replay.timelines:
        save_series(job.run, policy, trace.name, replay.stage.times, replay.series(policy))
    if replay.ours:
        job.update(prediction=replay.performances[replay.ours[0]].prediction)
    return comparison
