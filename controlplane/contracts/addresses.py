"""What users type to point at something: Kubernetes names and web addresses."""

import re
from urllib.parse import SplitResult, urlsplit

from controlplane.contracts.errors import InputError


def is_name(text: str) -> bool:
    return re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", text) is not None


def check_name(name: str, what: str) -> None:
    if not is_name(name):
        raise InputError(f"{name[:80]!r} cannot be {what}: names have lower-case letters, digits and hyphens")


def web_address(url: str) -> SplitResult | None:
    """The parts of an http or https address, or None for any other text."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    return parts if usable and url.isprintable() else None


def check_server(url: str, server: str, example: str, variables: str) -> None:
    """A run's options are stored and shown, so a secret in an address is refused, and never echoed."""
    if re.search("[@?#]", url):
        raise InputError(f"the address of {server} takes no password, token or query; set {variables}")
    if web_address(url) is None or " " in url:
        raise InputError(f"the address of {server} must look like {example}")


def check_prometheus(url: str) -> None:
    variables = "PROMETHEUS_TOKEN, or PROMETHEUS_USERNAME and PROMETHEUS_PASSWORD"
    check_server(url.strip(), "Prometheus", "https://host:9090", variables)


def check_gateway(url: str) -> None:
    check_server(url, "the gateway", "http://127.0.0.1:18766", "GATEWAY_TOKEN")
