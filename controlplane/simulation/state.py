"""All that changes in a simulated cluster, as plain data that can be saved and loaded."""

from hashlib import sha256
from typing import Literal

from msgspec import Struct, json, structs

from controlplane.contracts.entities import Dag, OomKill, Request, Usage
from controlplane.contracts.simulation import Work


class Pod(Struct, kw_only=True):
    name: str
    tenant: str
    service: str | None = None
    request: str | None = None
    cpu: float
    memory: float
    created_at: float
    generation: int = 0
    node: str | None = None
    started_at: float = 0.0
    ready_at: float = 0.0
    ready: bool = False
    restarts: int = 0
    crashes: int = 0  # in a row, which sets the pause before the next start
    broken: bool = False  # by a crash-loop fault
    leaked: float = 0.0
    cpu_used: float = 0.0
    memory_used: float = 0.0


class Deployment(Struct, kw_only=True):
    replicas: int
    cpu: float
    memory: float
    generation: int = 0  # pods of an earlier one are being replaced
    pods: list[str] = []
    backlog: float = 0.0  # requests in its queue
    crashing: bool = False  # a crash-loop fault has picked its pods
    usage: Usage | None = None
    oom: OomKill | None = None


class Job(Struct, kw_only=True):
    """A batch request, or a DAG's task, from its offer to its end."""

    request: Request
    run_time: float
    task: str | None = None
    pod: str | None = None


class State(Struct, kw_only=True):
    format: Literal[1] = 1
    tick: int = 0
    envelope: float
    measured_at: float | None = None  # of the nodes and the envelope
    deployments: dict[str, Deployment] = {}
    pods: dict[str, Pod] = {}
    pods_made: int = 0
    down_since: dict[str, float] = {}
    arrived: int = 0
    jobs: dict[str, Job] = {}
    dags: dict[str, Dag] = {}
    work: dict[str, Work] = {}
    versions: dict[str, int] = {}  # by resource; a write or a fence advances it
    applied: dict[str, int] = {}  # operation id -> the tick from which a read shows it
    writes: int = 0

    def digest(self) -> str:
        """Of everything but the operation ids, which name the run."""
        return sha256(json.encode(structs.replace(self, applied={}))).hexdigest()
