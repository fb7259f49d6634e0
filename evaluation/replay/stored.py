"""Stored policies, by name."""

from collections.abc import Callable, Iterable

import msgspec

from controlplane.contracts.errors import InputError
from controlplane.contracts.replay import POLICIES
from controlplane.models import Artifact
from controlplane.policy.replicas import ObjectiveRule, ReplicaRule, SizingSettings
from controlplane.records.artifacts import content_of


def _tuned(artifact: Artifact) -> ReplicaRule:
    return ObjectiveRule(msgspec.json.decode(content_of(artifact), type=SizingSettings))


# By the artifact's kind.
LOADERS: dict[str, Callable[[Artifact], ReplicaRule]] = {"policy": _tuned}


def stored_rules(policies: Iterable[str]) -> dict[str, ReplicaRule]:
    """A fresh rule for each name that is not built in. Of namesakes, the newest counts."""
    stored, rules = Artifact.objects.filter(kind__in=LOADERS), {}
    for name in policies:
        if name in POLICIES:
            continue
        if (artifact := stored.filter(name=name).first()) is None:
            known = dict.fromkeys((*POLICIES, *stored.values_list("name", flat=True)[:10]))
            raise InputError(f"there is no policy called {name!r}; there are {', '.join(known)}")
        rules[name] = LOADERS[artifact.kind](artifact)
    return rules
