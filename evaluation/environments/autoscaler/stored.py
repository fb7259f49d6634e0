"""Agents as artifacts: weight arrays, with their design in the provenance. Loading one runs no code."""

from typing import Any

import msgspec

from controlplane.contracts.entities import Service
from controlplane.contracts.errors import InputError
from controlplane.models import Artifact, Run
from controlplane.policy.replicas.checked import CheckedRule
from controlplane.records.artifacts import content_of, pack_arrays, save_artifact, unpack_arrays
from evaluation.environments.autoscaler.agent import Agent, AgentRule, Design

KIND = "agent"
Period = tuple[float, float]


def save_agent(agent: Agent, name: str, provenance: dict[str, Any], run: Run | None = None) -> Artifact:
    return save_artifact(KIND, name, pack_arrays(agent.weights), {"design": agent.design, **provenance}, run)


def load_agent(artifact: Artifact) -> Agent:
    try:
        design = msgspec.convert(artifact.provenance.get("design"), Design)
        return Agent(design, unpack_arrays(content_of(artifact)))
    except ValueError as error:
        raise InputError(f"agent {artifact.name} cannot be used: {error}") from error


def find_agent(name: str) -> Agent:
    return load_agent(find_artifact(name))


def find_artifact(name: str) -> Artifact:
    if (artifact := Artifact.objects.filter(kind=KIND, name=name).first()) is None:
        raise InputError(f"there is no stored agent called {name!r}")
    return artifact


def periods_learnt(artifact: Artifact) -> list[Period]:
    """Its own training period, and those of the agents that it started from."""
    about = artifact.provenance
    own = [(about["start"], about.get("end"))] if "start" in about and not about.get("synthetic") else []
    try:
        earlier = msgspec.convert(about.get("earlier_periods", []), list[Period])
        return earlier + msgspec.convert(own, list[Period])
    except msgspec.ValidationError as error:
        raise InputError(f"agent {artifact.name} cannot be used: {error}") from error


def agent_rule(artifact: Artifact) -> CheckedRule:
    periods = periods_learnt(artifact)

    def objection(service: Service, now: float) -> str | None:
        seen = any(start <= now < end for start, end in periods)
        return "it was trained on the period that is being judged" if seen else None

    return CheckedRule(artifact.name, AgentRule(load_agent(artifact)), objection)
