from functools import partial
from typing import Any

import click

from controlplane.commands._adoption import plan_and_act, workload_options
from controlplane.contracts.entities import FULL_POD
lazy from controlplane.adapters.kubernetes.adoption import plan_adoption


@click.command()
@workload_options
@click.option(
    "--utilization",
    type=click.IntRange(1, 1000),
    default=round(100 * FULL_POD),
    show_default=True,
    help="The percentage of its CPU request at which a pod is full.",
)
def command(utilization: int, **given: Any) -> None:
    """Steer the HPA of WORKLOAD, a Deployment named as NAMESPACE/NAME.

    Its HPA stays, or one is made, and scales the workload if we stop. `control --apply` then moves only that
    HPA's minReplicas. `release` undoes this.

    \b
    Example:
      cloud-orchestrator adopt shop/web --kubeconfig ~/.kube/config --yes
    """
    plan_and_act(partial(plan_adoption, utilization=utilization), "is already adopted", given)
