"""Cloud Orchestrator: a Kubernetes autoscaling control plane."""
