from contextlib import ExitStack
from pathlib import Path

import click
lazy import uvicorn

from controlplane.commands._options import FILE
from controlplane.commands._serving import QUIET_SERVER, as_written, listen
from controlplane.contracts.errors import InputError
lazy from controlplane.adapters.gateway.client import gateway_token
lazy from controlplane.adapters.kubernetes.client import Client
lazy from controlplane.adapters.kubernetes.gated.backing import ClusterBacking
lazy from controlplane.config.startup import open_database
lazy from controlplane.contracts.gateway import Backing
lazy from controlplane.gateway.server import application
lazy from controlplane.gateway.store import Store


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=18766, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--kubeconfig", metavar="FILE", help="Act on this cluster, with the gateway's own identity.")
@click.option("--context", help="The kubeconfig's context, if not its current one.")
@click.option("--in-cluster", is_flag=True, help="Act on the cluster of this pod's service account.")
@click.option("--namespace", help="Only this namespace of the cluster.")
@click.option("--tls-cert", type=FILE, help="Serve HTTPS with this PEM certificate.")
@click.option("--tls-key", type=FILE, help="Its key, unless it is in the same file.")
def command(
    port: int,
    host: str,
    kubeconfig: str | None,
    context: str | None,
    in_cluster: bool,
    namespace: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
) -> None:
    """Serve allocation, admission, DAG dispatch and first placement to a controller.

    With a cluster, it sets quotas, releases suspended Jobs and places gated pods that have opted in. Without
    one, it keeps what your application offers in the database. Callers need GATEWAY_TOKEN or, if that is not
    set, the token in the file gateway-token of the data folder.

    \b
    Example:
      cloud-orchestrator gateway --kubeconfig gateway.yaml
      cloud-orchestrator control --kubeconfig actuator.yaml --apply --gateway http://127.0.0.1:18766
    """
    on_cluster = kubeconfig is not None or in_cluster
    if (context or namespace) and not on_cluster:
        raise InputError("--context and --namespace need --kubeconfig or --in-cluster")
    if tls_key and not tls_cert:
        raise InputError("--tls-key needs --tls-cert")

    token, listener = gateway_token(), listen(host, port)
    open_database()
    with ExitStack() as stack:
        backing: Backing = Store()
        source = "the database"
        if on_cluster:
            client = Client.connect(kubeconfig, context, in_cluster)
            backing, source = ClusterBacking(client, namespace), client.server
            stack.callback(backing.catalogue.stop)
            backing.catalogue.start()
        config = uvicorn.Config(
            application(backing, token), ssl_certfile=tls_cert, ssl_keyfile=tls_key, ws="none", **QUIET_SERVER
        )
        try:
            config.load()
        except OSError as error:
            raise InputError(
                f"cannot serve HTTPS with {tls_cert}: it needs a PEM certificate and its key"
            ) from error
        origin = f"{'https' if tls_cert else 'http'}://{as_written(host)}:{listener.getsockname()[1]}"
        click.echo(f"The gateway is at {origin}, over {source}")
        uvicorn.Server(config).run([listener])
