"""A namespace's replays, ranked by what each workload could save against the replicas that really ran."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from controlplane.adapters.prometheus.client import Unreachable
from controlplane.adapters.prometheus.history import History, namespace_workloads, workload_history
from controlplane.adapters.prometheus.window import Window
from controlplane.contracts.comparison import Comparison
from controlplane.contracts.durations import DAY, HOUR
from controlplane.contracts.errors import InputError
from controlplane.contracts.options.savings import Options
from controlplane.contracts.replay import ACTUAL
from controlplane.contracts.savings import Saving, Savings, Skipped
from controlplane.contracts.texts import cautions

MONTH = 30 * DAY
MAX_WORKLOADS = 1000


def collect(
    window: Window, options: Options, progress: Callable[[float, str], None], keep: Callable[[History], None]
) -> list[Skipped]:
    """Hands each workload's history to `keep`, one at a time, and returns those that have none."""
    found, skipped = namespace_workloads(window, options.namespace), []
    if len(found) > MAX_WORKLOADS:
        raise InputError(f"the namespace has {len(found):,} workloads; the limit is {MAX_WORKLOADS:,}")
    for done, workload in enumerate(found.values()):
        progress(done / len(found), f"Reading {workload}")
        try:
            history = workload_history(window, options, workload)
            price = options.pod_hour_price * (history.pod_cores or 1)
            keep(History(history.trace, replace(history.settings, pod_hour_price=price)))
        except Unreachable:
            raise
        except InputError as error:
            skipped.append(Skipped(workload=str(workload), reason=str(error)))
    return skipped


def rank(
    options: Options, replays: Sequence[tuple[int | None, Comparison]], skipped: Sequence[Skipped]
) -> Savings:
    results = [_saving(run, comparison) for run, comparison in replays]
    ranking = sorted((one for one in results if isinstance(one, Saving)), key=lambda one: -one.saved_a_month)
    skipped = [*skipped, *(one for one in results if isinstance(one, Skipped))]
    if not ranking:
        raise InputError(f"no workload could be replayed; {skipped[0].workload}: {skipped[0].reason}")
    savers = [one for one in ranking if one.saved_a_month > 0 and one.slo_met]
    missing = sum(not one.slo_met for one in ranking)
    return Savings(
        namespace=options.namespace,
        verdict=f"{len(savers)} of {len(ranking)} workloads could serve {options.slo:g}% of requests "
        f"for less, saving {sum(one.saved_a_month for one in savers):,.2f} in 30 days."
        + (f" That leaves out {missing} whose replay missed the objective." if missing else ""),
        assumptions=(
            f"A pod costs {options.pod_hour_price:g} an hour for each requested core (--pod-hour-price).",
            f"A workload may shrink to {options.min_replicas} (--min-replicas).",
        ),
        ranking=tuple(ranking),
        skipped=tuple(skipped),
    )


def _saving(run: int | None, comparison: Comparison) -> Saving | Skipped:
    setup, ours, actual = comparison.setup, comparison.outcomes[0], comparison.outcomes[-1]
    if actual.policy != ACTUAL or not actual.pod_hours:
        return Skipped(workload=setup.trace, reason="no replicas were recorded in the scored period")
    scored = setup.end - setup.start - setup.missing_hours * HOUR
    return Saving(
        workload=setup.trace,
        run=run,
        policy=ours.policy,
        saved_a_month=(actual.cost - ours.cost) * MONTH / scored,
        saved_share=1 - ours.pod_hours / actual.pod_hours,
        actual_pods=actual.mean_pods,
        pods=ours.mean_pods,
        actual_served_share=actual.served_share,
        served_share=ours.served_share,
        slo_met=ours.slo_met,
        cautions=cautions(comparison.understood),
    )
