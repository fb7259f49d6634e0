"""Environments in which autoscaling agents are trained and graded."""

from gymnasium import register

register("K8sAutoscaler-v0", entry_point="evaluation.environments.autoscaler:K8sAutoscalerEnv")
