from pathlib import Path
from typing import Any

import click
import msgspec

from controlplane.commands._evidence import (
    latency_objective,
    price_option,
    request_options,
    target_from,
    with_scenario,
)
from controlplane.commands._options import FILE, FOLDER, build, json_option, options_of
from controlplane.commands._shared import (
    print_json,
    progress_bar,
    run_in_foreground,
    trace_from,
)
from controlplane.contracts.errors import InputError
from controlplane.contracts.experiments import Plan, Playback
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.options import assessment, experiment
lazy from controlplane.adapters.terminal import print_table
lazy from controlplane.config.startup import open_database
lazy from controlplane.simulation.scenario_file import load_scenario
lazy from evaluation.evaluator.printing import print_assessment, print_roles
lazy from evaluation.evaluator.registration import Played, Registration
lazy from evaluation.evaluator.reports import Arm, Assessment, RoleAssessment
lazy from evaluation.experiments import audit, measured, planning, store
lazy from evaluation.experiments.imports import import_assessment
lazy from evaluation.experiments.playing import rates_to_play, timeout_of

folder_option = click.option("--folder", type=FOLDER, default=".", help="Of its ledgers. Default: this one.")


@click.group()
def command() -> None:
    """Register, run and check comparisons of two controllers.

    \b
    Example:
      cloud-orchestrator experiment run beats-hpa --scenario eight-roles --margin 0.1%
      cloud-orchestrator experiment roles
    """


@command.command()
@click.argument("name")
@options_of(Plan)
@click.option("--trace", type=FILE, help="In place of a scenario: real requests, for a measured experiment.")
@options_of(Playback)
@click.option("--latency-slo", help="With --trace: a good request is answered within this, such as 500ms.")
@click.option("--capacity", help="With --trace: what each arm runs on, in your words.")
@click.option("--faults", default="none", help="With --trace: the faults that you will cause, in your words.")
@price_option
@options_of(TraceHints)
@json_option
def register(name: str, trace: Path | None, as_json: bool, **values: Any) -> None:
    """Fix an experiment for good, before any run.

    \b
    Example:
      cloud-orchestrator experiment register cheaper --scenario quiet-night --primary cost --margin 1
    """
    if bool(trace) == bool(values["scenario"]):
        raise InputError("give either --scenario, to simulate, or --trace, to measure")
    registration = _register(name, values, _traffic(trace, values) if trace else None)
    if as_json:
        print_json({"digest": registration.digest, **msgspec.to_builtins(registration)})
    else:
        click.echo(f"Registered {name}. Keep or publish its digest: {registration.digest}")


@command.command()
@click.argument("name")
@options_of(Plan)
@json_option
def run(name: str, as_json: bool, **values: Any) -> None:
    """Run a simulated experiment. With --scenario, register it first.

    \b
    Example:
      cloud-orchestrator experiment run cheaper
    """
    options = build(experiment.Options, {**values, "experiment": name})
    if options.scenario:
        _register(name, values)
    _show(msgspec.convert(run_in_foreground(experiment.Options(experiment=name)).result, Assessment), as_json)


@command.command()
@options_of(assessment.Options, without=("yaml",))
@json_option
def roles(as_json: bool, **values: Any) -> None:
    """Measure each role against its safe stand-in, in simulation.

    \b
    Example:
      cloud-orchestrator experiment roles --role C --role H --seeds 20
    """
    result = run_in_foreground(build(assessment.Options, with_scenario(values))).result
    (print_json if as_json else print_roles)(msgspec.convert(result, RoleAssessment))


@command.command()
@click.argument("name")
@click.argument("url")
@click.option("--arm", type=click.Choice(["candidate", "baseline"], case_sensitive=False), required=True)
@click.option("--seed", type=int, required=True, help="One of the registered seeds.")
@folder_option
@request_options
def play(name: str, url: str, arm: Arm, seed: int, folder: Path, **values: Any) -> int:
    """Play one run of a measured experiment, once.

    \b
    Example:
      cloud-orchestrator experiment play live http://127.0.0.1:8080/ --arm candidate --seed 1
    """
    open_database()
    registration, target = store.registered(name), target_from(url, values)
    with progress_bar() as show:
        seal = measured.play_run(
            registration, arm, seed, target, folder, lambda share: show(share, "Playing")
        )
    ledger = measured.ledger_path(folder, arm, seed)
    click.echo("\n".join((*seal.doubts, f"{seal.offered:,} requests are in {ledger}.")))
    return int(bool(seal.doubts))


@command.command()
@click.argument("name")
@folder_option
@click.option("--abandon", is_flag=True, help="Conclude for good although evidence is missing.")
@json_option
def conclude(name: str, folder: Path, abandon: bool, as_json: bool) -> None:
    """Judge a measured experiment by its ledgers, once.

    A run's accounting records lie beside its ledger: candidate-1-accounting.csv for candidate-1.csv.

    \b
    Example:
      cloud-orchestrator experiment conclude live --folder ledgers
    """
    open_database()
    registration = store.registered(name)
    if not abandon and (lack := measured.still_to_come(registration, folder)):
        raise InputError(f"{lack}; --abandon concludes without it")
    found = measured.assess_ledgers(registration, folder)
    store.conclude(found)
    _show(found, as_json)


@command.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Print a concluded experiment. The JSON has its registration too.

    \b
    Example:
      cloud-orchestrator experiment show cheaper
    """
    open_database()
    registration, _, found = audit.concluded(name)
    if as_json:
        print_json({**msgspec.to_builtins(found), "registered": registration})
    else:
        _show(found, as_json)


@command.command()
@click.argument("name")
@folder_option
@click.option("--digest", default="", help="The registration's digest, as you kept it.")
def verify(name: str, folder: Path, digest: str) -> None:
    """Check that nothing was altered, and reach the verdict again.

    \b
    Example:
      cloud-orchestrator experiment verify cheaper --digest 4be1c09a
    """
    open_database()
    click.echo(f"The evidence bears out the record. {audit.verify(name, folder, digest).summary}")


@command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List every registered experiment, whatever came of it.

    \b
    Example:
      cloud-orchestrator experiment list
    """
    open_database()
    rows = store.catalogue()
    if as_json:
        print_json(rows)
        return
    cells = [(row["name"], row["basis"], row["verdict"], row["origin"], row["digest"][:12]) for row in rows]
    print_table(("Experiment", "Basis", "Verdict", "Origin", "Digest"), cells)


@command.command("import")
@click.argument("path", metavar="FILE.json", type=FILE)
@click.option("--origin", help="Who made it, unless the file's own `origin` says so.")
def import_(path: Path, origin: str | None) -> None:
    """Keep an assessment that was made elsewhere, with its origin.

    \b
    Example:
      cloud-orchestrator experiment import audit.json --origin "Platform team, March load test"
    """
    open_database()
    record = import_assessment(path, origin)
    click.echo(f"Imported {record.name!r} from {record.origin!r}.")


def _register(name: str, values: dict[str, Any], traffic: Played | None = None) -> Registration:
    plan = build(Plan, values)
    open_database()
    registration = planning.draw_up(name, plan, traffic or load_scenario(values["scenario"]))
    store.register(registration)
    return registration


def _traffic(path: Path, values: dict[str, Any]) -> Played:
    if not (values["latency_slo"] and values["capacity"]):
        raise InputError("a measured experiment needs --latency-slo and --capacity")
    playback, trace = build(Playback, values), trace_from(path, values)
    rates, step = rates_to_play(trace, playback)
    return Played(
        name=trace.name,
        synthetic=trace.synthetic,
        step=step,
        rates=rates,
        even=playback.even,
        latency_slo=latency_objective(values["latency_slo"]),
        timeout=timeout_of(playback),
        cpu_price=values["cpu_price"],
        capacity=values["capacity"],
        faults=values["faults"],
    )


def _show(found: Assessment, as_json: bool) -> None:
    (print_json if as_json else print_assessment)(found)
