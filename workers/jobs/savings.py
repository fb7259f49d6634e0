import msgspec

from controlplane.adapters.prometheus.history import History, open_window
from controlplane.contracts.comparison import Comparison
from controlplane.contracts.options import replay
from controlplane.contracts.options.savings import Options
from controlplane.contracts.savings import Savings, Skipped
from controlplane.records.artifacts import save_trace
from evaluation.replay.savings import collect, rank
from workers.job import Job

READING = 0.2  # of the progress bar


def execute(job: Job, options: Options) -> Savings:
    """Only this run talks to Prometheus. The replays get stored traces, so their workers need no access."""
    children: dict[str, replay.Options] = {}

    def keep(history: History) -> None:
        settings = msgspec.structs.asdict(history.settings)
        children[history.trace.name] = replay.Options(trace=save_trace(history.trace).pk, **settings)

    with open_window(options, own_address=job.run.foreground) as window:
        skipped = collect(window, options, lambda share, note: job.progress(READING * share, note), keep)
    replays: list[tuple[int | None, Comparison]] = []
    ended = job.fan_out(list(children.values()), "Replaying the workloads", (READING, 1))
    for workload, run in zip(children, ended, strict=True):
        if run.state == run.State.FINISHED:
            replays.append((run.pk, msgspec.convert(run.result, Comparison)))
        else:
            skipped.append(Skipped(workload=workload, reason=run.error or f"its replay was {run.state}"))
    return rank(options, replays, skipped)
