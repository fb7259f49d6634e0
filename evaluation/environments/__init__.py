"""Environments in which autoscaling agents are trained and graded."""
