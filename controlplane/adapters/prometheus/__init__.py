"""Load, capacity and live signals from a Prometheus server."""
