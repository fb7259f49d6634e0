"""Kubernetes quantities.

The server respells them (1.5Gi comes back as 1536Mi), so only numbers are compared.
"""

import math
from functools import lru_cache

from kubernetes.utils import parse_quantity

from controlplane.adapters.kubernetes.objects import Amounts
from controlplane.contracts.actions import MIB


@lru_cache(maxsize=4096)
def quantity(text: str) -> float:
    """Cores or bytes. Raises ValueError."""
    try:
        value = float(parse_quantity(text))
    except ValueError, ArithmeticError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ValueError(f"{text!r} is not a quantity such as 250m or 512Mi")
    return value


def amount(amounts: Amounts, resource: str) -> float:
    """0 where the resource is not named."""
    return quantity(amounts[resource]) if resource in amounts else 0.0


def spell(resource: str, value: float) -> str:
    if resource == "cpu":
        return f"{round(value * 1000)}m"
    return f"{value // MIB:.0f}Mi" if value % MIB == 0 else f"{value:.0f}"
