"""A real Kubernetes control plane on loopback. No container runs: kubelets and metrics are stand-ins."""
