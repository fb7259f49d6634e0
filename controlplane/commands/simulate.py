from typing import Any, get_args

import click
import msgspec

from controlplane.commands._options import build, json_option, options_of
from controlplane.commands._shared import print_json, progress_bar, run_in_foreground
from controlplane.contracts.durations import format_duration
from controlplane.contracts.errors import InputError
from controlplane.contracts.options.simulate import Bundled, Options
from controlplane.contracts.ownership import CHARTERS
from controlplane.contracts.texts import percent
lazy from controlplane.adapters.terminal import print_notes, print_table, say
lazy from controlplane.config.startup import open_database
lazy from controlplane.contracts.simulation import Outcomes, SimulationResult
lazy from controlplane.models import Run
lazy from controlplane.records import runs
lazy from controlplane.simulation.scenario_file import BUNDLED, dump_scenario, load_scenario, scenario_for
lazy from workers.job import finish_here

SHOWN_INCIDENTS = 10


@click.command(epilog=f"Bundled scenarios: {', '.join(get_args(Bundled))}.")
@click.argument("source", metavar="SCENARIO", required=False)
@options_of(Options, without=("scenario", "yaml"))
@click.option(
    "--show", is_flag=True, help="Print the scenario as YAML, to start your own from, and run nothing."
)
@click.option("--resume", type=int, metavar="RUN", help="Go on with a stopped run, in place of SCENARIO.")
@json_option
def command(source: str | None, show: bool, resume: int | None, as_json: bool, **values: Any) -> None:
    """Run the eight roles on a simulated multi-tenant cluster. Its figures are modelled.

    SCENARIO is a bundled scenario's name or a YAML file.

    \b
    Example:
      cloud-orchestrator simulate eight-roles
      cloud-orchestrator simulate crash-loop --baseline A
    """
    if source and resume is None:
        scenario, bundled = load_scenario(source), source.lower() in get_args(Bundled)
        text = (BUNDLED / f"{source.lower()}.yaml").read_text() if bundled else dump_scenario(scenario)
        if show:
            click.echo(text, nl=False)
            return
        options = build(Options, values | ({"scenario": source.lower()} if bundled else {"yaml": text}))
        scenario_for(options)  # bad input ends here, before anything is saved
        run = run_in_foreground(options)
    elif resume is not None and not source and build(Options, values) == Options():
        run = _resume(resume)
    else:
        raise InputError(f"give a YAML file, one of {', '.join(get_args(Bundled))}, or only --resume RUN")
    if as_json:
        print_json({"run": run.pk, **(run.result or {})})
        return
    _print(msgspec.convert(run.result, SimulationResult))
    click.echo(f"Saved as run {run.pk}. To see it, run `cloud-orchestrator serve` and open /?run={run.pk}")


def _resume(run_id: int) -> Run:
    open_database()
    runs.recover_abandoned()
    same = Run.objects.filter(pk=run_id, kind="simulate", imported=False)
    stopped = same.filter(state__in=(Run.State.CANCELLED, Run.State.INTERRUPTED))
    if not runs.change(stopped, state=Run.State.QUEUED, foreground=True, cancel_requested=False, error=""):
        known = same.first()
        raise InputError(
            f"run {run_id} is {known.state}, not stopped" if known else f"no simulation is run {run_id}"
        )
    with progress_bar() as show:
        return finish_here(run_id, show)


def _print(result: SimulationResult) -> None:
    totals, inputs = result.totals, "synthetic" if result.synthetic else "recorded"
    length = format_duration(result.end - result.start)
    say(f"{result.scenario}: {length} of {inputs} work under {result.policy}, seed {result.seed}.")
    say("Every figure is modelled, not measured.")
    roles = [
        (f"{role} {CHARTERS[role].title}{' (stand-in)' * one.baseline}", str(one.proposed), str(one.selected))
        for role, one in result.roles.items()
    ]
    print_table(("Role", "Proposed", "Selected"), roles, names=1)
    tenants = [_tenant_row(*pair) for pair in (*sorted(result.tenants.items()), ("All tenants", totals))]
    print_table(("Tenant", "Requests", "Good", "Batch jobs", "On time", "Rejected"), tenants, names=1)
    still_open = [one for one in result.incidents if one.end is None]
    say(
        f"Core-hours: {totals.envelope_core_hours:,.1f} held, {totals.allocated_core_hours:,.1f} allocated, "
        f"{totals.used_core_hours:,.1f} used. The provider's cost is {totals.provider_cost:,.2f}.",
        f"Incidents: {len(result.incidents)}, of which {len(still_open)} still open.",
    )
    print_notes(f"{incident.subject}: {incident.reason}" for incident in still_open[:SHOWN_INCIDENTS])


def _tenant_row(name: str, one: Outcomes) -> tuple[str, ...]:
    good, on_time = (
        "-" if share is None else percent(share) for share in (one.good_share, one.on_time_share)
    )
    return name, f"{one.offered:,.0f}", good, str(one.batch_offered), on_time, str(one.batch_rejected)
