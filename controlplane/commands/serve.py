import os
import sys

import click
lazy import uvicorn

from controlplane.commands._serving import QUIET_SERVER, as_written, listen
lazy from controlplane.config.asgi import application
lazy from controlplane.config.startup import open_database
lazy from controlplane.models import Run
lazy from dashboard.accounts import first_account, login_path
lazy from workers.demo import start_demo
lazy from workers.process import supervised

ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=18765, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--envs", is_flag=True, help="Also serve the learning environments under /env/, without a login."
)
@click.option("--no-demo", is_flag=True, help="Do not fill an empty embedded database with synthetic runs.")
@click.option("--no-worker", is_flag=True, help="Leave all runs to workers that were started separately.")
def command(port: int, host: str, envs: bool, no_demo: bool, no_worker: bool) -> None:
    """Serve the dashboard, admin and API, with a worker.

    \b
    Example:
      cloud-orchestrator serve --port 8000
    """
    listener = listen(host, port)
    address = ANY_ADDRESS.get(host, as_written(host))
    if host not in ANY_ADDRESS:
        os.environ["ALLOWED_HOSTS"] = ",".join(filter(None, (os.environ.get("ALLOWED_HOSTS"), address)))
    if envs:
        os.environ["CLOUD_ORCHESTRATOR_ENVS"] = "1"

    open_database()
    embedded = not os.environ.get("DATABASE_URL")
    if embedded and not no_demo and not Run.objects.exists():
        start_demo()
    origin = f"http://{address}:{listener.getsockname()[1]}"
    click.echo(f"Cloud Orchestrator is at {origin}/")
    account = first_account()
    if embedded or sys.stdout.isatty():
        click.echo(f"Log in once with {origin}{login_path(account)}")
    else:  # a deployment's output goes to a log, which is no place for a credential
        click.echo("For a login link, run: cloud-orchestrator token --link")
    config = uvicorn.Config(application, ws_max_size=2**20, **QUIET_SERVER)
    with supervised(with_worker=not no_worker):
        uvicorn.Server(config).run([listener])
