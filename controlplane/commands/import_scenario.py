from pathlib import Path
from typing import Any

import click

from controlplane.commands._options import FILE, NEW_FILE, build, json_option, options_of
from controlplane.commands._shared import print_json, progress_bar
from controlplane.contracts.durations import format_duration, parse_duration
from controlplane.contracts.errors import InputError, writing
from controlplane.contracts.hints import TraceHints
lazy from controlplane.adapters.cluster_traces.scenarios import import_scenario
lazy from controlplane.adapters.tables import Source
lazy from controlplane.simulation.scenario_file import MOST_BYTES, dump_scenario


@click.command()
@click.argument("path", metavar="TRACE", type=FILE)
@click.argument("output", metavar="SCENARIO.yaml", type=NEW_FILE)
@click.option(
    "--jobs", type=click.IntRange(1, 20_000), default=500, show_default=True, help="The most batch jobs."
)
@click.option(
    "--services", type=click.IntRange(1, 200), default=10, show_default=True, help="The most usage series."
)
@click.option("--length", default="1d", show_default=True, help="The longest stretch of usage.")
@click.option("--nodes", type=click.IntRange(1, 10_000), help="Default: sized to the work.")
@options_of(TraceHints, without=set(TraceHints.__struct_fields__) - {"decimal", "encoding"})
@click.option("--overwrite", is_flag=True, help="Replace SCENARIO.yaml if it exists.")
@json_option
def command(
    path: Path,
    output: Path,
    jobs: int,
    services: int,
    length: str,
    nodes: int | None,
    overwrite: bool,
    as_json: bool,
    **hints: Any,
) -> None:
    """Make a scenario from a public cluster trace.

    TRACE holds Google 2011 task events or task usage, or Alibaba 2018 batch tasks or machine usage.

    \b
    Example:
      cloud-orchestrator import-scenario batch_task.csv alibaba.yaml
      cloud-orchestrator simulate alibaba.yaml
    """
    seconds = parse_duration(length, "--length")
    if output.exists() and (not overwrite or output.samefile(path)):
        raise InputError(f"{output} exists; name another file{'' if overwrite else ', or give --overwrite'}")

    with progress_bar() as show:
        source = Source(path, build(TraceHints, hints), lambda share: show(share, "Reading"))
        scenario, notes = import_scenario(source, jobs=jobs, services=services, length=seconds, nodes=nodes)
    text = ("".join(f"# {note}\n" for note in notes) + dump_scenario(scenario)).encode()
    if len(text) > MOST_BYTES:
        raise InputError(
            "the scenario would be too large; ask for fewer --jobs or --services, or less --length"
        )
    with writing(output):
        output.write_bytes(text)
    sizes = {
        "requests": len(scenario.requests),
        "dags": len(scenario.dags),
        "services": len(scenario.services),
    }
    if as_json:
        print_json({"scenario": str(output), "duration": scenario.duration, **sizes, "understood": notes})
        return
    held = ", ".join(f"{size:,} {what}" for what, size in sizes.items() if size).replace("dags", "DAGs")
    click.echo("".join(f"  {note}\n" for note in notes), nl=False)
    click.echo(
        f"Wrote {held} over {format_duration(scenario.duration)}. Run `cloud-orchestrator simulate {output}`"
    )
