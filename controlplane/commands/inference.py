import os
lazy import asyncio

import click

from controlplane.contracts.durations import parse_duration
lazy from evaluation.environments.vitascale.inference import run_baseline


@click.command()
@click.option("--task", "tasks", multiple=True, help="A track to play. Default: the three bench tracks.")
@click.option("--seed", type=int, help="For the day tracks.")
@click.option("--timeout", default="10s", show_default=True, help="How long to wait for one reply.")
@click.option(
    "--agent",
    type=click.Choice(["hybrid", "rule", "controller"]),
    default="hybrid",
    show_default=True,
    help="The baseline, its rule alone, or our controller.",
)
def command(tasks: tuple[str, ...], seed: int | None, timeout: str, agent: str) -> None:
    """Run VitaScale's hybrid baseline.

    A model chooses every fifth action. The rule chooses the others, and any for which the model fails.
    With no API_BASE_URL the rule plays alone, and with no ENV_URL the environment runs in this process.

    \b
    API_BASE_URL  an OpenAI-compatible server
    MODEL_NAME    its model (gpt-4o-mini)
    HF_TOKEN      its bearer token, if it wants one
    ENV_URL       a VitaScale server

    \b
    Example:
      API_BASE_URL=http://127.0.0.1:8080/v1 cloud-orchestrator inference --task hard_bench
    """
    asyncio.run(
        run_baseline(os.environ, tasks, seed, parse_duration(timeout, "--timeout"), agent, click.echo)
    )
