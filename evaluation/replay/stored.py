"""Stored policies, by name."""

from collections.abc import Callable, Iterable

import msgspec

from controlplane.contracts.errors import InputError
from controlplane.contracts.forecast import Provenance
from controlplane.contracts.replay import POLICIES
from controlplane.models import Artifact
from controlplane.policy.replicas import ReplicaRule, SizingSettings
from controlplane.policy.replicas.checked import SETTINGS_SCHEMA, tuned_rule
from controlplane.records.artifacts import content_of
lazy from evaluation.environments.autoscaler.stored import agent_rule

POLICY = "policy"  # the kind of artifact that `tune` stores


def _tuned(artifact: Artifact) -> ReplicaRule:
    try:
        provenance = msgspec.convert(artifact.provenance, Provenance)
        settings = SizingSettings()  # for another version's, which the rule refuses
        if provenance.schema == SETTINGS_SCHEMA:
            settings = msgspec.json.decode(content_of(artifact), type=SizingSettings)
    except msgspec.DecodeError as error:
        raise InputError(f"{artifact} is not a usable policy: {error}") from error
    return tuned_rule(artifact.name, settings, provenance)


def _agent(artifact: Artifact) -> ReplicaRule:
    return agent_rule(artifact)


# By the artifact's kind.
LOADERS: dict[str, Callable[[Artifact], ReplicaRule]] = {POLICY: _tuned, "agent": _agent}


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
