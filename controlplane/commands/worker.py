import click

from controlplane.commands._serving import check_option
lazy from controlplane.config.startup import open_database
lazy from workers.app import QUEUES
lazy from workers.process import work


@click.command()
@click.option(
    "--queue",
    "queues",
    type=click.Choice(["control", "jobs"]),
    multiple=True,
    help="Take only live loops, or only other jobs. Default: both.",
)
@click.option(
    "--concurrency", type=click.IntRange(1, 256), default=3, show_default=True, help="Runs at one time."
)
@check_option("worker", "worker")
@click.option("--embedded", is_flag=True, hidden=True)
def command(queues: tuple[str, ...], concurrency: int, embedded: bool) -> None:
    """Run a Celery worker. `serve` has one of its own.

    \b
    Example:
      cloud-orchestrator worker --queue control
    """
    open_database()
    work(queues or QUEUES, concurrency, embedded)
