"""Freezes a controller for a registration, and brings exactly that controller back for a run."""

import hashlib
import re
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

import controlplane
from controlplane.contracts.errors import InputError
from controlplane.contracts.ownership import Role
from controlplane.execution.controller import Recorder
from controlplane.models import Artifact
from controlplane.policy.baselines.hpa import HpaSpec
from controlplane.simulation.run import Simulation
from controlplane.simulation.scenario import Scenario
from evaluation.evaluator.registration import Frozen
from evaluation.ranking.promotion import RANKER, load_ranker
from evaluation.replay.stored import LOADERS

COORDINATED = "coordinated"
DECIDING, SIMULATING = ("contracts", "execution", "policy", "prediction"), ("simulation",)
USUAL_HPA_TARGET = 60
_HPA = re.compile(r"hpa(?::([1-9]\d?|100)%?)?", re.IGNORECASE)


@cache
def code_digest(packages: tuple[str, ...]) -> str:
    root, digest = Path(controlplane.__file__).parent, hashlib.sha256()
    files = (path for package in packages for path in (root / package).rglob("*"))
    for path in sorted(path for path in files if path.suffix in (".py", ".npz")):  # weights decide too
        content = path.read_text("utf-8").encode() if path.suffix == ".py" else path.read_bytes()
        digest.update(b"%s\0%s\0" % (path.relative_to(root).as_posix().encode(), content))
    return digest.hexdigest()


def freeze(
    policy: str, without: Collection[str] = (), ranker: Artifact | None = None, *, outside: bool = False
) -> Frozen:
    """With `outside`, any other name describes a system that is not ours, for real traffic to test."""
    code, stored = code_digest(DECIDING), Artifact.objects.filter(kind__in=LOADERS, name=policy).first()
    if policy.lower() == COORDINATED or stored:
        roles = tuple(sorted(set(without)))
        name = stored.name if stored else COORDINATED
        name += f" without {', '.join(roles)}" if roles else ""
        name += f" with ranker {ranker.name}" if ranker else ""
        return Frozen(
            name=name,
            code=code,
            policy=stored.digest if stored else COORDINATED,
            without=roles,
            ranker=ranker.digest if ranker else None,
        )
    if without:
        raise InputError(f"{policy} has no roles to replace")
    if outside:
        return Frozen(name=policy, code="outside", policy=policy)
    if hpa := _HPA.fullmatch(policy):
        target = hpa[1] or USUAL_HPA_TARGET
        return Frozen(name=f"HPA at {target}%", code=code, policy=f"hpa:{target}")
    raise InputError(f"there is no policy called {policy!r}; give coordinated, hpa, hpa:70 or a stored one")


def simulation_of(frozen: Frozen, scenario: Scenario, recorders: Sequence[Recorder] = ()) -> Simulation:
    if hpa := _HPA.fullmatch(frozen.policy):
        return Simulation(scenario, hpa=HpaSpec(int(hpa[1])), recorders=recorders)
    stored = None if frozen.policy == COORDINATED else _stored(LOADERS, frozen.policy)
    return Simulation(
        scenario,
        baselines=[Role(role) for role in frozen.without],
        replica_rule=LOADERS[stored.kind](stored) if stored else None,
        ranker=load_ranker(_stored([RANKER], frozen.ranker)) if frozen.ranker else None,
        recorders=recorders,
    )


def _stored(kinds: Collection[str], digest: str) -> Artifact:
    if (artifact := Artifact.objects.filter(kind__in=kinds, digest=digest).first()) is None:
        raise InputError(f"the registered policy or ranker {digest[:12]} is no longer stored")
    return artifact
