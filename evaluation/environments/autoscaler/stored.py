"""Agents as artifacts: weight arrays, with their design in the provenance. Loading one runs no code."""

from typing import Any

import msgspec

from controlplane.contracts.errors import InputError
from controlplane.models import Artifact, Run
from controlplane.records.artifacts import content_of, pack_arrays, save_artifact, unpack_arrays
from evaluation.environments.autoscaler.agent import Agent, AgentRule, Design

KIND = "agent"


def save_agent(agent: Agent, name: str, provenance: dict[str, Any], run: Run | None = None) -> Artifact:
    return save_artifact(KIND, name, pack_arrays(agent.weights), {"design": agent.design, **provenance}, run)


def load_agent(artifact: Artifact) -> Agent:
    try:
        design = msgspec.convert(artifact.provenance.get("design"), Design)
        return Agent(design, unpack_arrays(content_of(artifact)))
    except ValueError as error:
        raise InputError(f"agent {artifact.name} cannot be used: {error}") from error


def find_agent(name: str) -> Agent:
    if (artifact := Artifact.objects.filter(kind=KIND, name=name).first()) is None:
        raise InputError(f"there is no stored agent called {name!r}")
    return load_agent(artifact)


def agent_rule(artifact: Artifact) -> AgentRule:
    return AgentRule(load_agent(artifact))
