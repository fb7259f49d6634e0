"""A live Kubernetes cluster: watch caches, measurements, and writes that are sent once."""
