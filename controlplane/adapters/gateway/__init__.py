"""The controller's side of the gateway protocol."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from controlplane.adapters.gateway.backend import GatewayBackend
from controlplane.adapters.gateway.client import GatewayClient, GatewayError, gateway_token
from controlplane.contracts.backend import Backend


@contextmanager
def gateway_backend(
    url: str,
    cluster: Backend | None,
    *,
    namespace: str | None = None,
    hindrance: Callable[[str], str | None] | None = None,
    patient: bool = False,
) -> Iterator[GatewayBackend]:
    """A gateway that does not answer is an error, unless `patient`: a resumed run must outlive an outage."""
    with closing(GatewayClient(url, gateway_token())) as client:
        backend = GatewayBackend(client, cluster, namespace=namespace, hindrance=hindrance)
        if (trouble := backend.mirror.refresh()) and not patient:
            raise GatewayError(trouble)
        with backend.mirror.following():
            yield backend
