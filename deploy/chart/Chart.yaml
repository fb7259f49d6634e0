apiVersion: v2
name: cloud-orchestrator
description: A Kubernetes autoscaling control plane. As installed, it only advises.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
