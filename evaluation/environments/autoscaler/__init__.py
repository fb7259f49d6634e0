"""One service whose replicas an agent changes, as a Gymnasium environment."""

from evaluation.environments.autoscaler.env import K8sAutoscalerEnv
from evaluation.environments.autoscaler.senses import CHANGES, Observation

__all__ = ["CHANGES", "K8sAutoscalerEnv", "Observation"]
