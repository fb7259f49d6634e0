"""What `adopt` and `release` share: naming a workload, showing the plan, and carrying it out."""

import difflib
from collections.abc import Callable
from typing import Any

import click
import msgspec

from controlplane.commands._options import Callback, json_option
from controlplane.commands._shared import print_json
from controlplane.contracts.addresses import check_name
from controlplane.contracts.errors import InputError
lazy from controlplane.adapters.kubernetes.adoption import Plan, carry_out
lazy from controlplane.adapters.kubernetes.client import Client

_KINDS = ("deployment", "deployments", "deploy", "deployment.apps")


def workload_options(function: Callback) -> Callback:
    for option in reversed(
        [
            click.argument("workload"),
            click.option("--kubeconfig", help="The kubeconfig file that names the cluster."),
            click.option("--context", help="One of its contexts. Default: its current one."),
            click.option(
                "--in-cluster", is_flag=True, help="Use the service account of the pod that this runs in."
            ),
            click.option(
                "--namespace", "-n", help="The Deployment's namespace, if WORKLOAD is only its name."
            ),
            click.option("--yes", is_flag=True, help="Carry out the plan. Without it, nothing is changed."),
            json_option,
        ]
    ):
        function = option(function)
    return function


def plan_and_act(
    make_plan: Callable[[Client, tuple[str, str]], Plan], nothing_to_do: str, given: dict[str, Any]
) -> None:
    key = _workload(given["workload"], given["namespace"])
    client = Client.connect(given["kubeconfig"], given["context"], given["in_cluster"])
    plan = make_plan(client, key)
    if not given["as_json"]:
        _show(plan, client.server)
    if given["yes"]:
        carry_out(client, plan)
    if given["as_json"]:
        steps = [{"step": step.says, "before": step.before, "after": step.after} for step in plan.steps]
        print_json(
            {"workload": plan.workload, "steps": steps, "warnings": plan.warnings, "done": given["yes"]}
        )
    elif not plan.steps:
        click.echo(f"{plan.workload} {nothing_to_do}.")
    else:
        click.echo("Done." if given["yes"] else "Nothing was changed. Add --yes to carry this out.")


def _workload(text: str, namespace: str | None) -> tuple[str, str]:
    home, _, name = text.rpartition("/")
    if namespace and home in ("", *_KINDS):
        home = namespace
    if not home or home != (namespace or home):
        raise InputError("name the Deployment as NAMESPACE/NAME, or as NAME with --namespace")
    check_name(home, "a namespace")
    check_name(name, "a Deployment")
    return home, name


def _show(plan: Plan, server: str) -> None:
    if plan.steps:
        click.echo(f"Plan for {plan.workload} on {server}")
    for number, step in enumerate(plan.steps, 1):
        click.echo(f"{number}. {step.says}")
        before, after = (
            msgspec.yaml.encode(spec, order="sorted").decode().splitlines() if spec else []
            for spec in (step.before, step.after)
        )
        for line in list(difflib.unified_diff(before, after, n=100))[3:]:
            click.secho(f"   {line[0]} {line[1:]}", fg={"+": "green", "-": "red"}.get(line[0]))
    for warning in plan.warnings:
        click.echo(f"Warning: {warning}")
