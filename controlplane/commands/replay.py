import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec
from click.core import ParameterSource

from controlplane.commands._options import FILE, NEW_FILE, build, json_option, options_of
from controlplane.commands._shared import (
    print_json,
    progress_bar,
    run_in_foreground,
    trace_from,
)
from controlplane.contracts.comparison import Comparison
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.history import HistorySettings
from controlplane.contracts.options import savings
from controlplane.contracts.options.replay import Options
from controlplane.contracts.replay import POLICIES, ReplaySettings
from controlplane.contracts.savings import Savings
lazy from controlplane.adapters.prometheus.client import split_url
lazy from controlplane.adapters.prometheus.history import History, open_window, read_history
lazy from controlplane.config.startup import open_database
lazy from controlplane.contracts.trace import Trace
lazy from controlplane.records.artifacts import save_trace
lazy from controlplane.records.series import read_series
lazy from evaluation.replay.compare import Replay
lazy from evaluation.replay.outcomes import timeline_from
lazy from evaluation.replay.reports import print_comparison, print_savings
lazy from evaluation.replay.savings import collect, rank
lazy from evaluation.replay.stored import stored_rules
lazy from evaluation.replay.timeline_file import write_timeline


@click.command()
@click.argument("path", metavar="[TRACE]", required=False, type=FILE)
@options_of(Options, without=("trace",))
@click.option("--namespace", help="Replay each of its workloads from Prometheus, and rank them by savings.")
@options_of(TraceHints)
@click.option("--timeline", type=NEW_FILE, help="Write every tick to this CSV file.")
@click.option("--no-save", is_flag=True, help="Keep no record of the run.")
@json_option
def command(path: Path | None, timeline: Path | None, no_save: bool, as_json: bool, **values: Any) -> None:
    """Replay recorded traffic against the HPA.

    TRACE is a table (CSV, TSV, Parquet), a Grafana, Prometheus or CloudWatch export, or an access log,
    gzipped or not. Prometheus is asked with PROMETHEUS_TOKEN, or PROMETHEUS_USERNAME and
    PROMETHEUS_PASSWORD, where they are set.

    \b
    Example:
      cloud-orchestrator replay requests.csv --pod-rps 50 --startup 90s --slo 99.9
      cloud-orchestrator replay --prometheus http://prometheus:9090 --workload shop/checkout
      cloud-orchestrator replay --prometheus http://prometheus:9090 --namespace shop
    """
    hints = build(TraceHints, values)
    _check_choices(path, timeline, hints, values)
    if values["prometheus"]:
        values["prometheus"] = _without_login(values["prometheus"])
    if values["namespace"] is not None:
        _replay_namespace(build(savings.Options, values), no_save, as_json)
        return

    if path:
        settings, trace = build(HistorySettings, values).resolved(), trace_from(path, values)
    else:
        trace, settings = _from_prometheus(build(Options, values))
    replay = Replay(trace, settings, _stored_rules(settings))  # bad input ends here, before anything is saved
    run_id, comparison = _unsaved(replay) if no_save else _saved(replay, with_timelines=bool(timeline))
    if timeline:
        write_timeline(timeline, replay)
    _report(run_id, comparison, as_json, lambda: print_comparison(comparison), f"/comparison/?run={run_id}")


def _check_choices(
    path: Path | None, timeline: Path | None, hints: TraceHints, values: dict[str, Any]
) -> None:
    context = click.get_current_context()
    for_prometheus = ("prometheus", "query", "workload", "namespace", "since", "until", "step")
    given = [
        name for name in for_prometheus if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    ]
    if path and given:
        raise InputError(f"--{given[0]} is for traffic from Prometheus, in place of a TRACE file")
    if not path and not values["prometheus"]:
        raise InputError("give a TRACE file, or --prometheus URL with --query, --workload or --namespace")
    if not path and hints != TraceHints():
        option = next(iter(msgspec.to_builtins(hints))).replace("_", "-")
        raise InputError(f"--{option} is for files; a query must give one series, in requests a second")
    if values["namespace"] is not None and (values["workload"] or timeline):
        raise InputError("--namespace replays many workloads, so it takes neither --workload nor --timeline")
    if timeline and not timeline.parent.is_dir():
        raise InputError(f"cannot write {timeline}: there is no folder {timeline.parent}")
    if path and timeline and timeline.exists() and timeline.samefile(path):
        raise InputError("the timeline would overwrite the trace")


def _without_login(url: str) -> str:
    """Options are stored, so a user and password move from the address to this process's environment."""
    address, login = split_url(url)
    if login:
        os.environ.update(
            PROMETHEUS_TOKEN="", PROMETHEUS_USERNAME=login.username, PROMETHEUS_PASSWORD=login.password
        )
    return address


def _from_prometheus(options: Options) -> tuple[Trace, ReplaySettings]:
    with progress_bar() as show, open_window(options, own_address=True) as window:
        show(0, "Reading from Prometheus")
        history = read_history(window, options, options.workload)
    return history.trace, history.settings


def _replay_namespace(options: savings.Options, no_save: bool, as_json: bool) -> None:
    rules = _stored_rules(options)
    if no_save:
        replays: list[tuple[int | None, Comparison]] = []

        def replay(history: History) -> None:
            replays.append((None, Replay(history.trace, history.settings, rules).run()))

        with progress_bar() as show, open_window(options, own_address=True) as window:
            skipped = collect(window, options, show, replay)
        run_id, result = None, rank(options, replays, skipped)
    else:
        run = run_in_foreground(options)
        run_id, result = run.pk, msgspec.convert(run.result, Savings)
    _report(run_id, result, as_json, lambda: print_savings(result), f"/?run={run_id}")


def _report(
    run_id: int | None, result: msgspec.Struct, as_json: bool, show: Callable[[], None], page: str
) -> None:
    if as_json:
        print_json({"run": run_id, **msgspec.to_builtins(result)})
        return
    show()
    if run_id:
        click.echo(f"Saved as run {run_id}. To see it, run `cloud-orchestrator serve` and open {page}")


def _stored_rules(settings: ReplaySettings) -> Any:
    if set(settings.policies) <= set(POLICIES):
        return {}

    open_database()
    return stored_rules(settings.policies)


def _unsaved(replay: Replay) -> tuple[None, Comparison]:
    with progress_bar() as show:
        comparison = replay.run(show)
    return None, comparison


def _saved(replay: Replay, with_timelines: bool) -> tuple[int, Comparison]:
    open_database()
    options = Options(trace=save_trace(replay.trace).pk, **msgspec.structs.asdict(replay.settings))
    run = run_in_foreground(options)
    comparison = msgspec.convert(run.result, Comparison)
    for one in comparison.outcomes if with_timelines else ():
        replay.timelines[one.policy] = timeline_from(read_series(run, one.policy, replay.trace.name))
    return run.pk, comparison
