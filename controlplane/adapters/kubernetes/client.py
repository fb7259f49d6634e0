"""The Kubernetes API as raw JSON. Every call has a timeout, and none is ever repeated.

The official client reads the kubeconfig and refreshes credentials. Its generated calls are not used: they
resend a write after a lost reply, and building their models costs many times more than the fields we need.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote, urlencode

import msgspec
import urllib3
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import load_incluster_config, load_kube_config

from controlplane.contracts.errors import InputError

MANAGER = "cloud-orchestrator"  # our name in managedFields, Events and the User-Agent
JSON = "application/json"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"
CONNECT_TIMEOUT, READ_TIMEOUT = 3.0, 10.0
CONNECTIONS = 32  # kept open; each watch holds one


class Resource(NamedTuple):
    root: str
    plural: str

    def path(self, namespace: str | None = None, name: str = "", subresource: str = "") -> str:
        parts = (*(("namespaces", namespace) if namespace else ()), self.plural, name, subresource)
        return "/".join((self.root, *(quote(part, safe="") for part in parts if part)))


PODS = Resource("/api/v1", "pods")
NODES = Resource("/api/v1", "nodes")
NAMESPACES = Resource("/api/v1", "namespaces")
EVENTS = Resource("/api/v1", "events")
QUOTAS = Resource("/api/v1", "resourcequotas")
LIMIT_RANGES = Resource("/api/v1", "limitranges")
DEPLOYMENTS = Resource("/apis/apps/v1", "deployments")
HPAS = Resource("/apis/autoscaling/v2", "horizontalpodautoscalers")
BUDGETS = Resource("/apis/policy/v1", "poddisruptionbudgets")
LEASES = Resource("/apis/coordination.k8s.io/v1", "leases")
SCALED_OBJECTS = Resource("/apis/keda.sh/v1alpha1", "scaledobjects")
VPAS = Resource("/apis/autoscaling.k8s.io/v1", "verticalpodautoscalers")
POD_METRICS = Resource("/apis/metrics.k8s.io/v1beta1", "pods")
NODE_METRICS = Resource("/apis/metrics.k8s.io/v1beta1", "nodes")


class ApiError(InputError):
    """`status` is 0 where there was no reply. `refused` means that a write certainly had no effect."""

    def __init__(self, message: str, status: int = 0, *, sent: bool = True, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after
        self.refused = not sent or 300 <= status < 500


class _Status(msgspec.Struct):
    message: str = ""


class Client:
    def __init__(self, configuration: Configuration) -> None:
        configuration.retries = False
        configuration.keep_alive = True  # or a load balancer silently drops the connection that a write needs
        configuration.connection_pool_maxsize = CONNECTIONS
        self._configuration = configuration
        self._pool: urllib3.PoolManager = RESTClientObject(configuration).pool_manager
        self.server: str = configuration.host.rstrip("/")

    @classmethod
    def connect(cls, kubeconfig: str | None, context: str | None = None, in_cluster: bool = False) -> Self:
        """Only what is named is used: never $KUBECONFIG, ~/.kube/config or a service account by default."""
        if bool(kubeconfig) == in_cluster:
            raise InputError("name the cluster with either --kubeconfig FILE or --in-cluster")
        if kubeconfig and not Path(kubeconfig).expanduser().is_file():
            raise InputError(f"there is no kubeconfig file at {kubeconfig}")
        configuration = Configuration()
        configuration.host = ""  # the library would fall back on localhost
        try:
            if kubeconfig:
                load_kube_config(kubeconfig, context, configuration, persist_config=False)
            else:
                load_incluster_config(configuration)
        except Exception as error:  # the loader lets out whatever a malformed file causes
            # Only its own messages are repeated: a parser's would quote the file, which holds credentials.
            cause = (
                str(error).splitlines()[0] if type(error).__name__ == "ConfigException" else "it is malformed"
            )
            raise InputError(f"cannot use {kubeconfig or 'the service account'}: {cause}") from None
        if not configuration.host:
            raise InputError(f"{kubeconfig} names no server for its context")
        return cls(configuration)

    def get[T](self, path: str, shape: type[T], timeout: float = READ_TIMEOUT, **query: object) -> T:
        return self._call("GET", path, query, shape, timeout)

    def find[T](self, path: str, shape: type[T]) -> T | None:
        try:
            return self.get(path, shape)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def send[T](self, method: str, path: str, body: Any, shape: type[T], kind: str = JSON) -> T:
        """One write. After an ApiError that is not `refused`, it may have landed, or may still."""
        query = {"timeout": f"{READ_TIMEOUT:g}s"} | ({} if method == "DELETE" else {"fieldManager": MANAGER})
        return self._call(method, path, query, shape, READ_TIMEOUT, msgspec.json.encode(body), kind)

    def lines(self, path: str, timeout: float, **query: object) -> Iterator[bytes]:
        with self._open("GET", path, query, timeout) as response:
            yield from response

    def close(self) -> None:
        self._pool.clear()

    def _credentials(self) -> dict[str, str]:
        try:
            settings = self._configuration.auth_settings()
        except Exception as error:  # renewing them reads a file, or runs the kubeconfig's plugin
            raise ApiError(
                f"the credentials could not be renewed ({type(error).__name__})", sent=False
            ) from None
        return {auth["key"]: "".join(auth["value"].splitlines()) for auth in settings.values()}

    def _call[T](
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        shape: type[T],
        timeout: float,
        body: bytes | None = None,
        kind: str = JSON,
    ) -> T:
        with self._open(method, path, query, timeout, body, kind) as response:
            return msgspec.json.decode(response.data, type=shape)

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        timeout: float,
        body: bytes | None = None,
        kind: str = JSON,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        headers = {"Accept": JSON, "Content-Type": kind, "User-Agent": MANAGER} | self._credentials()
        try:
            with self._pool.urlopen(
                method,
                self.server + path + (f"?{urlencode(query)}" if query else ""),
                body=body,
                headers=headers,
                timeout=urllib3.Timeout(connect=CONNECT_TIMEOUT, read=timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            ) as response:
                if response.status >= 300:
                    raise _failure(response)
                yield response
        except urllib3.exceptions.HTTPError as error:
            never_connected = isinstance(error, urllib3.exceptions.ConnectTimeoutError)
            cause = error.__cause__ or error.__context__ or error
            raise ApiError(f"no reply from {self.server}: {cause}", sent=not never_connected) from None
        except msgspec.DecodeError as error:
            raise ApiError(f"{self.server} did not answer as the Kubernetes API does: {error}") from None


def _failure(response: urllib3.BaseHTTPResponse) -> ApiError:
    try:
        message = " ".join(msgspec.json.decode(response.data, type=_Status).message.split())
    except msgspec.DecodeError:  # from a proxy or a load balancer
        message = ""
    wait = response.headers.get("Retry-After", "")
    return ApiError(
        f"{message or response.reason} (HTTP {response.status})",
        response.status,
        retry_after=float(wait) if wait.isdecimal() else 0.0,
    )
