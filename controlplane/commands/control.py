import logging
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import click
lazy from django.conf import settings

from controlplane.commands._options import build, json_option, options_of
from controlplane.commands._serving import check_option
from controlplane.commands._shared import print_json, user_name
from controlplane.contracts.options.control import Options
from workers.pulse import pulse_file
lazy from controlplane.config.startup import open_database
lazy from workers.job import run_here
lazy from workers.narrator import log


@click.command()
@options_of(Options)
@check_option("control", "`control` command")
@json_option
def command(as_json: bool, **values: Any) -> None:
    """Advise on a Kubernetes cluster, or control it, until stopped.

    Nothing is written without --apply, and then only to Deployments that are annotated with
    cloud-orchestrator/mode: control. `serve` shows the same decisions in the dashboard.

    \b
    Example:
      cloud-orchestrator control --kubeconfig ~/.kube/config --namespace shop
      cloud-orchestrator control --in-cluster --prometheus http://prometheus:9090 --apply
    """
    for name in ("kubeconfig", "actuator_kubeconfig"):  # the stored run should name the file from anywhere
        values[name] = values[name] and str(Path(values[name]).expanduser().absolute())
    options = build(Options, values)

    open_database()
    _narrate_to(sys.stderr if as_json else sys.stdout)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the Leases are handed over at once
    with suppress(KeyboardInterrupt):
        pulse = pulse_file("control")
        run = run_here(options, by=user_name(), show=lambda share, note: pulse.touch())  # at each tick
        if as_json:
            print_json({"run": run.pk, **(run.result or {})})


def _narrate_to(stream: TextIO) -> None:
    """As short lines for a person, unless LOG_FORMAT asks for structured logs."""

    log.setLevel(logging.INFO)
    if settings.LOG_FORMAT == "text":
        handler = logging.StreamHandler(stream)
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
        log.addHandler(handler)
        log.propagate = False
