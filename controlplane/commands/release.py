from typing import Any

import click

from controlplane.commands._adoption import plan_and_act, workload_options
lazy from controlplane.adapters.kubernetes.adoption import plan_release


@click.command()
@workload_options
def command(**given: Any) -> None:
    """Give WORKLOAD, a Deployment named as NAMESPACE/NAME, back to its HPA as it was before `adopt`.

    It needs only the cluster: no database, and no running controller.

    \b
    Example:
      cloud-orchestrator release shop/web --kubeconfig ~/.kube/config --yes
    """
    plan_and_act(plan_release, "is not adopted", given)
